add_executable(example_cube cube.c)
target_compile_options(example_cube PRIVATE -O3)
target_link_libraries(example_cube PRIVATE ridge::main m)

# nvcc is slow, and most machines lack it, so this one is built only when named: ninja example_saxpy
find_program(RIDGE_NVCC nvcc HINTS /usr/local/cuda/bin)
if(RIDGE_NVCC)
    add_custom_target(example_saxpy
        COMMAND ${RIDGE_NVCC} -O3 -arch=sm_80 -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/saxpy.cu
                -o ${PROJECT_BINARY_DIR}/example_saxpy -L$<TARGET_FILE_DIR:ridge> -lridge_main -lridge
                -Xlinker -rpath=$<TARGET_FILE_DIR:ridge>
        DEPENDS ridge_main VERBATIM)
endif()
