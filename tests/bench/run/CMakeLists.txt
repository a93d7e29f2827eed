add_executable(simulated_run simulated_run.cpp)
set_target_properties(simulated_run PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
target_link_libraries(simulated_run PRIVATE executor_simulation)
