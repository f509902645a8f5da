# The CUDA and HIP backends without a GPU. These tests need NVIDIA's compiler and both makers' headers, which
# install_gpu_toolkits in scripts/setup.sh provides. Without them they report a skip. check.sh has the slow ones.
set(prefix ${PROJECT_SOURCE_DIR}/build/prefix)
set(toolkits /usr/local/cuda ${prefix}/cuda/targets/x86_64-linux)
find_path(RIDGE_CUDA_HEADERS cudaTypedefs.h PATHS ${toolkits} PATH_SUFFIXES include)
find_library(RIDGE_NVRTC nvrtc PATHS ${toolkits} PATH_SUFFIXES lib64 lib)
find_path(RIDGE_HIP_HEADERS hip/hip_runtime_api.h PATHS ${prefix}/hip-headers/usr/include NO_DEFAULT_PATH)

set(makers "")
if(RIDGE_CUDA_HEADERS AND RIDGE_NVRTC AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(APPEND makers cuda)
    if(RIDGE_HIP_HEADERS)
        list(APPEND makers hip)
    endif()
endif()
foreach(maker cuda hip)
    if(NOT maker IN_LIST makers)
        add_test(NAME ${maker}_stand_in COMMAND missing_device ${maker})
        set_tests_properties(${maker}_stand_in PROPERTIES SKIP_RETURN_CODE 77)
    endif()
endforeach()
if(NOT makers)
    return()
endif()

# It switches stacks, which the sanitizers cannot follow.
set_source_files_properties(stand_in/threads.c PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
add_library(stand_in_core OBJECT stand_in/images.c stand_in/memory.c stand_in/objects.c stand_in/streams.c
            stand_in/threads.c)
target_include_directories(stand_in_core SYSTEM PUBLIC ${RIDGE_CUDA_HEADERS})
target_link_libraries(stand_in_core PUBLIC m)

# With stand_in/ on the library path there are GPUs, and with stand_in_compiler/ too their kernels run.
set(drivers ${PROJECT_BINARY_DIR}/stand_in)
set(compilers ${PROJECT_BINARY_DIR}/stand_in_compiler)
function(add_stand_in target folder name version)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                          LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

add_stand_in(cuda_stand_in ${drivers} cuda 1 stand_in/nvidia.c)
file(STRINGS ${RIDGE_CUDA_HEADERS}/cuda.h cuda_version REGEX "define CUDA_VERSION ")
string(REGEX REPLACE "[^0-9]*([0-9]+)[0-9][0-9][0-9]" "\\1" cuda_major "${cuda_version}")
add_stand_in(cuda_stand_in_compiler ${compilers} nvrtc ${cuda_major} stand_in/compiler.c)
cmake_path(GET RIDGE_NVRTC PARENT_PATH cuda_real_compiler)
if(hip IN_LIST makers)
    add_stand_in(hip_stand_in ${drivers} amdhip64 6 stand_in/amd.c stand_in/amd_declarations.c)
    target_include_directories(hip_stand_in SYSTEM PRIVATE ${RIDGE_HIP_HEADERS})
    target_compile_definitions(hip_stand_in PRIVATE __HIP_PLATFORM_AMD__)
    add_stand_in(hip_stand_in_compiler ${compilers} hiprtc 6 stand_in/compiler.c)
endif()

# Programs that the stand-in compiler has built serve every build of this tree.
set(compile "'${RIDGE_PYTHON}' -IS '${CMAKE_CURRENT_SOURCE_DIR}/stand_in/compile.py' '${PROJECT_SOURCE_DIR}/build/emulated'")

foreach(maker ${makers})
    target_link_libraries(${maker}_stand_in PRIVATE stand_in_core)
    target_compile_definitions(${maker}_stand_in_compiler PRIVATE "COMPILE_COMMAND=\"${compile}\"")
    foreach(name driver streams timing compilation)
        set(test test_${maker}_${name})
        add_executable(${test} test_${name}.c)
        target_compile_definitions(${test} PRIVATE MAKER="${maker}")
        # A program that is linked to a stand-in gets it from dlopen too.
        target_link_libraries(${test} PRIVATE ridge_test_support ${maker}_stand_in)
        add_dependencies(${test} ${maker}_stand_in_compiler)
        set(path ${compilers})
        if(name STREQUAL compilation)
            target_link_options(${test} PRIVATE LINKER:--wrap=compile_with)
            set(path ${drivers}:${cuda_real_compiler})
        endif()
        # The sanitizers have nothing to find in NVIDIA's compiler, and check.sh runs AMD's.
        if(NOT name STREQUAL compilation OR (maker STREQUAL cuda AND NOT RIDGE_SANITIZE))
            add_test(NAME ${maker}_${name} COMMAND ${test})
            set_tests_properties(${maker}_${name} PROPERTIES ENVIRONMENT "${test_environment};LD_LIBRARY_PATH=${path}")
        endif()
    endforeach()
endforeach()
if(TEST cuda_compilation)
    set_tests_properties(cuda_compilation PROPERTIES COST 60) # So that it starts early.
endif()

# The operators' own tests, on a stand-in whose kernels run. These choices reach what OpenCL does not share, and
# docs/gpu.md says how to run the rest.
function(run_on_stand_in device program pattern)
    string(REGEX MATCH "[a-z]+" maker ${device})
    if(maker IN_LIST makers)
        string(REGEX REPLACE "[*:]" "" name ${device}_${pattern})
        add_test(NAME ${name} COMMAND test_${program})
        set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "SKIPPED| 0 test.s. run" ENVIRONMENT
            "${test_environment};LD_LIBRARY_PATH=${drivers}:${compilers};RIDGE_TEST_DEVICES=${device};RIDGE_TEST_ONLY=${pattern}")
    endif()
endfunction()
run_on_stand_in(cuda matmul every_cuda_pipeline*)
run_on_stand_in(cuda matmul thin_and_split*)
run_on_stand_in(cuda linear gpu_parts*)
run_on_stand_in(cuda embedding gpu_teams*)
run_on_stand_in(cuda embedding_errors each_table*)
run_on_stand_in(hip:0 embedding gpu_teams*)
run_on_stand_in(hip:1 embedding_errors each_table*)
run_on_stand_in(hip:0 memory transfers*)

add_test(NAME gpu_commands COMMAND ${RIDGE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
set_tests_properties(gpu_commands PROPERTIES ENVIRONMENT
    "${test_environment};NVRTC_FOLDER=${cuda_real_compiler};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")

# Arrays on a GPU, in Python. check.sh runs these tests with PyTorch too.
add_test(NAME gpu_python COMMAND ${RIDGE_PYTHON} -m pytest -q -k "not PyTorch"
                                 ${PROJECT_SOURCE_DIR}/python/tests/test_gpu_arrays.py)
set(python_path ${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/stand_in/python)
set_tests_properties(gpu_python PROPERTIES FAIL_REGULAR_EXPRESSION skipped DISABLED $<NOT:$<TARGET_EXISTS:ridge_python>>
    ENVIRONMENT "${test_environment};LD_LIBRARY_PATH=${drivers}:${compilers};RIDGE_TEST_DEVICES=cuda;PYTHONPATH=${python_path}")
