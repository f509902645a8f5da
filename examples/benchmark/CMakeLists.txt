foreach(name first cube)
    add_executable(example_${name} ${name}.c)
    target_compile_options(example_${name} PRIVATE -O3)
    target_link_libraries(example_${name} PRIVATE ridge::main m)
endforeach()

# nvcc is slow, and most machines lack it, so this one is built only when named: ninja example_saxpy
find_program(RIDGE_NVCC nvcc HINTS /usr/local/cuda/bin)
if(RIDGE_NVCC)
    add_custom_target(example_saxpy
        COMMAND ${RIDGE_NVCC} -O3 -arch=sm_80 -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/saxpy.cu
                -o ${PROJECT_BINARY_DIR}/example_saxpy -L$<TARGET_FILE_DIR:ridge> -lridge_main -lridge
                -Xlinker -rpath=$<TARGET_FILE_DIR:ridge>
        DEPENDS ridge_main VERBATIM)
endif()
