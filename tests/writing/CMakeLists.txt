# Preloaded by cli/test_writing.py.
add_library(troubled_disk MODULE troubled_disk.c)
target_compile_options(troubled_disk PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
set_target_properties(troubled_disk PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
