# The kernels suite's loops at their best. Built for this very processor, so only along with the other peers.
find_package(OpenMP QUIET COMPONENTS C)
if(NOT RIDGE_PEERS OR NOT OpenMP_C_FOUND OR RIDGE_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()

function(add_plain_c name)
    ridge_add_plugin(${name} plain_c.c ${PROJECT_SOURCE_DIR}/src/suites/kernel_loops.c
                     ${PROJECT_SOURCE_DIR}/src/suites/everyday_loops.c)
    # Without -fno-trapping-math, which changes no result, gcc keeps arithmetic under a test out of vectors.
    target_compile_options(${name}_plugin PRIVATE -O3 -march=native -fno-trapping-math ${ARGN})
    target_link_libraries(${name}_plugin PRIVATE OpenMP::OpenMP_C m)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_plain_c(plain-c -mprefer-vector-width=512)
    add_plain_c(plain-c-avx2 -mno-avx512f)
else()
    add_plain_c(plain-c)
endif()
