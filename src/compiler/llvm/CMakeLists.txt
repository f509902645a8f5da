# The plugin needs only LLVM's headers. It loads the library of the same version when it is first used.
file(GLOB llvm_prefixes /usr/lib/llvm-19 /usr/lib/llvm-[2-9][0-9])
find_path(RIDGE_LLVM_INCLUDE llvm-c/LLJITUtils.h HINTS ${llvm_prefixes} PATH_SUFFIXES include)
find_library(RIDGE_LLVM_LIBRARY LLVM HINTS ${RIDGE_LLVM_INCLUDE}/../lib NO_CMAKE_FIND_ROOT_PATH)
if(NOT RIDGE_LLVM_INCLUDE OR NOT RIDGE_LLVM_LIBRARY)
    message(STATUS "Kernels will not run on the cpu device: that needs llvm-19-dev")
    return()
endif()

file(REAL_PATH ${RIDGE_LLVM_LIBRARY} llvm_path)
cmake_path(GET llvm_path FILENAME llvm_file)
cmake_path(GET llvm_path PARENT_PATH llvm_folder)
string(REGEX MATCH "[0-9]+" llvm_version ${llvm_file})

ridge_add_plugin(llvm api.c background.c control.c jit.c memory.c operations.c values.c)
target_include_directories(llvm_plugin SYSTEM PRIVATE ${RIDGE_LLVM_INCLUDE})
target_compile_definitions(llvm_plugin PRIVATE RIDGE_LLVM_FILE="${llvm_file}" RIDGE_LLVM_VERSION=${llvm_version})
if(NOT llvm_folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES AND NOT CMAKE_CROSSCOMPILING)
    set_target_properties(llvm_plugin PROPERTIES BUILD_RPATH ${llvm_folder} INSTALL_RPATH ${llvm_folder})
endif()
# Compiled kernels call libm by name, and the plugin itself does not.
target_link_libraries(llvm_plugin PRIVATE -Wl,--no-as-needed m)
