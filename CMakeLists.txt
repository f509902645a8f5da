cmake_minimum_required(VERSION 3.25)

file(STRINGS include/ridge/base.h version_line REGEX "define RIDGE_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(ridge VERSION ${version} LANGUAGES C)

option(RIDGE_TESTS "Build the tests" OFF)
option(RIDGE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(RIDGE_PEERS ${PROJECT_SOURCE_DIR}/build/prefix/peers CACHE PATH "A conda prefix with the libraries that --peers runs")
set(RIDGE_SIMDE "" CACHE PATH "A prefix with SIMDe: builds the AVX-512 kernels on it, to test them on AVX2")

include(cmake/flags.cmake)
include(cmake/sources.cmake)

find_package(Threads REQUIRED)
foreach(name cpuinfo hwloc jansson png pthreadpool)
    find_library(${name}_LIBRARY ${name} REQUIRED)
    list(APPEND ridge_dependencies ${${name}_LIBRARY})
endforeach()
list(APPEND ridge_dependencies Threads::Threads m ${CMAKE_DL_LIBS})

find_path(RIDGE_OPENCL_HEADERS CL/cl.h)
if(NOT RIDGE_OPENCL_HEADERS)
    set(left_out src/device/opencl)
    add_compile_definitions(RIDGE_WITHOUT_OPENCL)
endif()

# The library. The command and the tests link the static one, in which they can also reach the inside.
ridge_find_parts(src plugin_folders)
ridge_find_sources(src library_sources EXCLUDE src/suites ${plugin_folders} ${left_out})
add_library(ridge_objects OBJECT ${library_sources})
add_library(ridge SHARED $<TARGET_OBJECTS:ridge_objects>)
add_library(ridge_static STATIC $<TARGET_OBJECTS:ridge_objects>)
target_link_libraries(ridge PRIVATE ${ridge_dependencies})
target_link_libraries(ridge_static PUBLIC ${ridge_dependencies})
set_target_properties(ridge PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(ridge_static PROPERTIES OUTPUT_NAME ridge)

# The command. Tests link its parts to make harnesses of their own.
ridge_find_sources(cli command_sources EXCLUDE cli/main.c cli/ready_main)
ridge_find_sources(src/suites suite_sources)
add_library(ridge_commands STATIC ${command_sources} ${suite_sources})
target_include_directories(ridge_commands PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(ridge_commands PUBLIC ridge_static)
add_executable(ridge_cli cli/main.c)
target_link_libraries(ridge_cli PRIVATE ridge_commands)
set_target_properties(ridge_cli PROPERTIES OUTPUT_NAME ridge)
add_subdirectory(cli/ready_main)

include(cmake/install.cmake)

if(RIDGE_TESTS)
    enable_testing()
endif()

ridge_find_parts(peers peer_folders)
if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
    ridge_find_parts(examples example_folders)
endif()
foreach(folder ${plugin_folders} ${peer_folders} ${example_folders})
    add_subdirectory(${folder})
endforeach()

if(RIDGE_TESTS)
    add_subdirectory(tests)
endif()
if(SKBUILD OR (RIDGE_TESTS AND NOT RIDGE_SANITIZE AND NOT CMAKE_CROSSCOMPILING))
    add_subdirectory(python)
endif()
