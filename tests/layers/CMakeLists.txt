add_test(NAME layers COMMAND ${RIDGE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py)
