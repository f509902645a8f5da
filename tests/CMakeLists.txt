find_library(cmocka_LIBRARY cmocka)
if(NOT cmocka_LIBRARY)
    message(STATUS "No tests are built without libcmocka-dev")
    return()
endif()
find_program(RIDGE_PYTHON python3 HINTS /usr/bin DOC "A Python with numpy, for the tests of the command")

ridge_find_sources(tests/support support_sources)
add_library(ridge_test_support STATIC ${support_sources})
target_include_directories(ridge_test_support PUBLIC .)
target_compile_definitions(ridge_test_support PUBLIC RIDGE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(ridge_test_support PUBLIC ridge_commands ${cmocka_LIBRARY})

# With Mesa loaded, the leak checker crashes unless it leaves dynamic thread-local storage alone.
if(EXISTS ${RIDGE_PEERS}/bin/python)
    set(installed_peers ${RIDGE_PEERS})
endif()
set(test_environment RIDGE_BUILD=${PROJECT_BINARY_DIR} RIDGE_PEERS=${installed_peers} PYTHONDONTWRITEBYTECODE=1
    ASAN_OPTIONS=allocator_may_return_null=1:intercept_tls_get_addr=0
    LSAN_OPTIONS=print_suppressions=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.txt)

# Each test_NAME.c is a test. Each programs/NAME.c is a program that tests run.
file(GLOB sources CONFIGURE_DEPENDS test_*.c programs/*.c)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ridge_test_support)
    if(name MATCHES "^test_(.*)")
        add_test(NAME ${CMAKE_MATCH_1} COMMAND ${name})
        set_tests_properties(${CMAKE_MATCH_1} PROPERTIES ENVIRONMENT "${test_environment}" SKIP_RETURN_CODE 77)
    endif()
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${scripts})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "cli_\\1" name ${script})
    add_test(NAME ${name} COMMAND ${RIDGE_PYTHON} ${script})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
                         "${test_environment};RIDGE_HAS_PYTHON=$<TARGET_EXISTS:ridge_python>")
endforeach()

ridge_find_parts(tests/* test_folders)
foreach(folder ${test_folders})
    add_subdirectory(${PROJECT_SOURCE_DIR}/${folder})
endforeach()
if(TARGET llvm_plugin)
    add_dependencies(ridge_test_support llvm_plugin)
endif()
