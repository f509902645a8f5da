# The CUDA backend without a GPU. These need NVIDIA's headers and NVRTC, from a toolkit or from conda-forge.
set(toolkits /usr/local/cuda ${PROJECT_SOURCE_DIR}/build/prefix/cuda/targets/x86_64-linux)
find_path(RIDGE_CUDA_HEADERS cudaTypedefs.h PATHS ${toolkits} PATH_SUFFIXES include)
find_library(RIDGE_NVRTC nvrtc PATHS ${toolkits} PATH_SUFFIXES lib64 lib)
if(NOT RIDGE_CUDA_HEADERS OR NOT RIDGE_NVRTC)
    return()
endif()
cmake_path(GET RIDGE_NVRTC PARENT_PATH nvrtc_folder)

add_library(cuda_stand_in SHARED stand_in.c cubin.c)
target_include_directories(cuda_stand_in SYSTEM PRIVATE ${RIDGE_CUDA_HEADERS})
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_in)

# A program that is linked to the stand-in gets it from dlopen too.
foreach(name host kernels)
    add_executable(test_cuda_${name} test_${name}.c)
    target_link_libraries(test_cuda_${name} PRIVATE ridge_test_support cuda_stand_in)
    add_test(NAME cuda_${name} COMMAND test_cuda_${name})
endforeach()
target_link_options(test_cuda_kernels PRIVATE LINKER:--wrap=nvrtc_compile)
add_test(NAME cuda_commands COMMAND ${RIDGE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
set_tests_properties(cuda_host cuda_kernels cuda_commands PROPERTIES
    ENVIRONMENT "${test_environment};LD_LIBRARY_PATH=${nvrtc_folder};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
