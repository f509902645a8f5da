# Benchmarks that the tests run, built as a user's would be.
add_executable(faulty_benchmarks faulty.c)
add_executable(workload_benchmarks workloads.c)
add_executable(adding_worker worker.c)
target_link_libraries(faulty_benchmarks PRIVATE ridge::main m)
target_link_libraries(workload_benchmarks PRIVATE ridge::main m)
target_link_libraries(adding_worker PRIVATE ${jansson_LIBRARY})
target_compile_definitions(faulty_benchmarks PRIVATE WORKER="$<TARGET_FILE:adding_worker>")

# A stand-in for NVIDIA's management library, where nothing finds it by accident.
add_library(stand_in_nvml SHARED nvml.c)
set_target_properties(stand_in_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_in_nvml)
add_dependencies(test_harness stand_in_nvml)
target_compile_definitions(test_harness PRIVATE STAND_IN_NVML="$<TARGET_SONAME_FILE:stand_in_nvml>")
