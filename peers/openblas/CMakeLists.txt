if(NOT RIDGE_PEERS OR NOT EXISTS ${RIDGE_PEERS}/lib/libopenblas.so OR RIDGE_SANITIZE)
    return()
endif()

ridge_add_plugin(openblas openblas.c)
target_include_directories(openblas_plugin SYSTEM PRIVATE ${RIDGE_PEERS}/include)
target_link_libraries(openblas_plugin PRIVATE ${RIDGE_PEERS}/lib/libopenblas.so)
