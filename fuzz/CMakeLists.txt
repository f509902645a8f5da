# Tracing slows the preset's other tests. So branches are traced only in the code that the fuzzers aim at, and
# comparisons only where magic numbers must be guessed.
function(ridge_trace folders)
    get_target_property(sources ridge_objects SOURCES)
    list(FILTER sources INCLUDE REGEX "/src/(${folders})")
    set_property(SOURCE ${sources} TARGET_DIRECTORY ridge_objects APPEND PROPERTY COMPILE_OPTIONS
                 -fsanitize=fuzzer-no-link ${ARGN})
endfunction()
ridge_trace("io/")
ridge_trace("bench/results|compiler/|core/tensor|ops/embedding/|ops/linear/(linear|stored)|report/" -fno-sanitize-coverage=trace-cmp)

add_library(ridge_fuzzing STATIC fuzzing.c mutate.c)
target_link_libraries(ridge_fuzzing PUBLIC ridge_static)
target_compile_definitions(ridge_fuzzing PUBLIC RIDGE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Each target, and how many inputs its test tries: about four seconds' worth.
foreach(test checkpoint=5000 kernel=1000 linear=300 lookup=1000 npy=50000 results=700 safetensors=10000)
    string(REGEX MATCH "(.*)=(.*)" test ${test})
    set(name ${CMAKE_MATCH_1})
    set(runs ${CMAKE_MATCH_2})
    add_executable(fuzz_${name} fuzz_${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE ridge_fuzzing -fsanitize=fuzzer)
    add_test(NAME fuzz_${name} COMMAND ${RIDGE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${name}
             --build ${PROJECT_BINARY_DIR} --fresh -seed=1 -runs=${runs} -verbosity=0)
endforeach()
if(TARGET llvm_plugin)
    add_dependencies(fuzz_kernel llvm_plugin)
endif()
