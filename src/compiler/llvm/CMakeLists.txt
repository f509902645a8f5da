# LLVM's own CMake package needs C++ and many tools, where its C API needs only a header and a library.
file(GLOB llvm_prefixes /usr/lib/llvm-19 /usr/lib/llvm-[2-9][0-9])
find_path(RIDGE_LLVM_INCLUDE llvm-c/LLJITUtils.h HINTS ${llvm_prefixes} PATH_SUFFIXES include)
find_library(RIDGE_LLVM_LIBRARY LLVM HINTS ${RIDGE_LLVM_INCLUDE}/../lib)
if(NOT RIDGE_LLVM_INCLUDE OR NOT RIDGE_LLVM_LIBRARY)
    message(STATUS "Kernels will not run on the cpu device: that needs llvm-19-dev")
    return()
endif()

ridge_add_plugin(llvm background.c control.c jit.c memory.c operations.c values.c)
target_include_directories(llvm_plugin SYSTEM PRIVATE ${RIDGE_LLVM_INCLUDE})
# Compiled kernels call libm by name, and the plugin itself does not.
target_link_libraries(llvm_plugin PRIVATE ${RIDGE_LLVM_LIBRARY} -Wl,--no-as-needed m)
