if(NOT RIDGE_PEERS OR NOT EXISTS ${RIDGE_PEERS}/lib/libxsmm.so OR RIDGE_SANITIZE)
    return()
endif()

ridge_add_plugin(libxsmm libxsmm.c)
target_compile_options(libxsmm_plugin PRIVATE -fopenmp)
target_include_directories(libxsmm_plugin SYSTEM PRIVATE ${RIDGE_PEERS}/include)
target_link_libraries(libxsmm_plugin PRIVATE ${RIDGE_PEERS}/lib/libxsmm.so ${RIDGE_PEERS}/lib/libxsmmnoblas.so
                      ${RIDGE_PEERS}/lib/libgomp.so.1)
