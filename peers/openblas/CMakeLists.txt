if(NOT RIDGE_PEERS OR NOT EXISTS ${RIDGE_PEERS}/lib/libopenblas.so OR RIDGE_SANITIZE)
    return()
endif()

ridge_add_plugin(openblas openblas.c)
# After the system's headers: the prefix has its own copies of many.
target_compile_options(openblas_plugin PRIVATE -idirafter ${RIDGE_PEERS}/include)
target_link_libraries(openblas_plugin PRIVATE ${RIDGE_PEERS}/lib/libopenblas.so)
