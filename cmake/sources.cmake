# Finding sources, so that a new operator, device or suite needs no change to the build.

# The folders below `folder` that have a CMakeLists.txt of their own.
function(ridge_find_parts folder result)
    file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
         ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    list(TRANSFORM lists REPLACE "/CMakeLists.txt$" "")
    list(FILTER lists EXCLUDE REGEX node_modules)
    set(${result} ${lists} PARENT_SCOPE)
endfunction()

# Makes a C file in which the text of NAME.EXT is `const char NAME_EXT[]`.
function(ridge_embed embedded result)
    cmake_path(GET embedded FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} symbol)
    set(${result} ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
    configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.c.in ${${result}} @ONLY)
    set_source_files_properties(${${result}} PROPERTIES OBJECT_DEPENDS ${embedded})
    return(PROPAGATE ${result})
endfunction()

# The C files below `folder` for this architecture, and the files in other languages, embedded.
function(ridge_find_sources folder result)
    cmake_parse_arguments(PARSE_ARGV 2 given "" "" EXCLUDE)
    set(patterns c cl css cu glsl html js mjs mts wgsl)
    list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/${folder}/*.)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
    foreach(excluded ${given_EXCLUDE})
        list(FILTER files EXCLUDE REGEX "^${excluded}(/|$)")
    endforeach()
    list(JOIN ridge_instruction_sets "|" any_set)
    set(${result} "")
    foreach(file ${files})
        set(path ${PROJECT_SOURCE_DIR}/${file})
        if(NOT file MATCHES "\\.c$")
            ridge_embed(${path} path)
        elseif(file MATCHES "_(${any_set})\\.c$")
            if(NOT ridge_${CMAKE_MATCH_1}_flags)
                continue()
            endif()
            set_source_files_properties(${path} PROPERTIES COMPILE_OPTIONS "${ridge_${CMAKE_MATCH_1}_flags}")
        endif()
        list(APPEND ${result} ${path})
    endforeach()
    return(PROPAGATE ${result})
endfunction()

# plugins/NAME.so, for plugin_load (src/core/plugin.h). The target is NAME_plugin.
function(ridge_add_plugin name)
    add_library(${name}_plugin MODULE ${ARGN})
    set_target_properties(${name}_plugin PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
    add_dependencies(ridge_cli ${name}_plugin)
endfunction()
