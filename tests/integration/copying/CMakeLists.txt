weir_pytest(kafka)
weir_compatibility(test_copy_follows test_copy_batches test_copy_losses test_copy_maps test_copy_positions
  test_copy_records test_long_links test_shared_client)

weir_add_plugin(copy_probes copy_probes.cpp)
target_link_libraries(copy_probes PRIVATE weir_kafka)
set_target_properties(copy_probes PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/copy_probes")

# These mostly wait, so they start first and other tests run beside them.
set_tests_properties(test_destination_outage test_exactly_once test_hung_task
  PROPERTIES COST 1000)
set_tests_properties(test_base_settings test_copy_faults test_copy_losses PROPERTIES COST 800)
