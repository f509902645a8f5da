if(NOT RIDGE_PEERS OR NOT EXISTS ${RIDGE_PEERS}/include/mkl.h OR RIDGE_SANITIZE)
    return()
endif()

ridge_add_plugin(mkl mkl.c)
target_include_directories(mkl_plugin SYSTEM PRIVATE ${RIDGE_PEERS}/include)
target_link_libraries(mkl_plugin PRIVATE ${RIDGE_PEERS}/lib/libmkl_rt.so)
