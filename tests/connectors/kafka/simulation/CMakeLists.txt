# The simulation is a library so that it is optimised, unlike test code.
weir_sources(sources model)
add_library(record_path_simulation STATIC ${sources})
target_link_libraries(record_path_simulation PUBLIC weir_kafka fmt::fmt Boost::headers)
weir_gtest(record_path_test unit USES record_path_simulation)
