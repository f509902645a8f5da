# How everything is compiled.
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
# Asserts state preconditions outside the inner loops, so they stay in.
set(CMAKE_C_FLAGS_RELEASE -O2)

include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
# A multiply and an add that the compiler fused by itself would give different bits on different processors.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wpointer-arith -Wno-unused-parameter -Wno-missing-field-initializers
                    $<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-format-truncation>)
add_link_options(LINKER:--as-needed)

if(RIDGE_SANITIZE)
    set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_compile_definitions(RIDGE_SANITIZE)
    add_link_options(-fsanitize=address,undefined)
endif()

if(RIDGE_SANITIZE_THREADS)
    set(CMAKE_C_FLAGS_RELEASE "-O0 -g1")
    add_compile_options(-fsanitize=thread)
    add_compile_definitions(RIDGE_SANITIZE_THREADS)
    add_link_options(-fsanitize=thread)
endif()

# A file called NAME_SET.c is built for the instruction set SET, and is left out on other architectures.
set(ridge_instruction_sets avx2 avx512 neon)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set(ridge_avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
    set(ridge_avx512_flags ${ridge_avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    if(RIDGE_SIMDE)
        set(ridge_avx512_flags ${ridge_avx2_flags} -O1 -Wno-psabi -isystem ${RIDGE_SIMDE}/include)
        add_compile_definitions(RIDGE_EMULATE_AVX512)
    endif()
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    set(ridge_neon_flags -march=armv8-a)
else()
    message(FATAL_ERROR "Ridge runs on x86-64 and ARM64, and this is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
