weir_pytest(kafka)

weir_add_plugin(grep "${PROJECT_SOURCE_DIR}/examples/grep/grep.cpp")
target_link_libraries(grep PRIVATE weir_kafka)
set_target_properties(grep PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/grep")
