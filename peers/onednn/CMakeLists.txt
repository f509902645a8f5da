if(NOT RIDGE_PEERS OR NOT EXISTS ${RIDGE_PEERS}/lib/libdnnl.so OR RIDGE_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()

enable_language(CXX)
foreach(name onednn onednn_linear)
    ridge_add_plugin(${name} ${name}.cpp)
    target_compile_features(${name}_plugin PRIVATE cxx_std_20)
    target_include_directories(${name}_plugin SYSTEM PRIVATE ${RIDGE_PEERS}/include)
    target_link_libraries(${name}_plugin PRIVATE ${RIDGE_PEERS}/lib/libdnnl.so ${RIDGE_PEERS}/lib/libgomp.so.1)
    # The quantizing of x is this plugin's own code, and must not be what holds oneDNN back.
    target_compile_options(${name}_plugin PRIVATE -fopenmp -O3 -march=native)
endforeach()
