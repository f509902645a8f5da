find_package(CUDAToolkit 12.8 QUIET)
if(NOT TARGET CUDA::cublas OR CMAKE_CROSSCOMPILING)
    return()
endif()

ridge_add_plugin(cublas cublas.c)
target_link_libraries(cublas_plugin PRIVATE CUDA::cublas CUDA::cudart)
