# The kernels suite in ISPC, for AVX2: at both widths, each with and without fast math.
set(ispc ${RIDGE_COMPILERS}/bin/ispc)
if(NOT EXISTS ${ispc} OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR RIDGE_SANITIZE)
    return()
endif()

function(add_ispc name width)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ispc)
    add_custom_command(OUTPUT ${name}.o DEPENDS ${source}
                       COMMAND ${ispc} -O3 --pic --wno-perf --target=avx2-i32x${width} ${ARGN} ${source} -o ${name}.o)
    ridge_add_plugin(${name} ispc.c ${name}.o)
    target_link_libraries(${name}_plugin PRIVATE m)
endfunction()

foreach(width 8 16)
    add_ispc(ispc-${width} ${width})
    add_ispc(ispc-${width}-fast ${width} --opt=fast-math)
endforeach()
