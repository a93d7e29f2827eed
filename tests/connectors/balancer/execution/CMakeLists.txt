# The simulation is a library so that it is optimised, unlike test code.
weir_sources(sources simulation)
add_library(executor_simulation STATIC ${sources} ../planner/clusters.cpp)
target_link_libraries(executor_simulation PUBLIC weir_state weir_planner fmt::fmt)
weir_gtest(machine_test unit USES executor_simulation)
