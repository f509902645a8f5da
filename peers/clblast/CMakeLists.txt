find_library(clblast_LIBRARY clblast)
if(NOT clblast_LIBRARY OR NOT RIDGE_OPENCL_HEADERS OR RIDGE_SANITIZE)
    return()
endif()

ridge_add_plugin(clblast clblast.c)
target_link_libraries(clblast_plugin PRIVATE ${clblast_LIBRARY})
