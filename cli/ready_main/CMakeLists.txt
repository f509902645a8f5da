# libridge_main: the `main` of users' benchmarks, and the only thing that it exports.
add_library(ridge_main SHARED main.c)
# libridge comes first, so that ridge_private_serve is its own and not a copy from the static library.
target_link_libraries(ridge_main PUBLIC ridge PRIVATE ridge_commands)
target_link_options(ridge_main PRIVATE LINKER:--exclude-libs=ALL)
set_target_properties(ridge_main PROPERTIES ${library_versions}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_library(ridge::main ALIAS ridge_main)
