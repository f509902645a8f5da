# Running out of memory at each allocation in turn. These programs replace the allocator.
foreach(name operators files harness)
    add_executable(test_exhaustion_${name} test_${name}.c allocator.c scenario.c)
    target_link_libraries(test_exhaustion_${name} PRIVATE ridge_test_support)
    add_test(NAME exhaustion_${name} COMMAND test_exhaustion_${name})
    set_tests_properties(exhaustion_${name} PROPERTIES ENVIRONMENT "${test_environment}")
endforeach()
