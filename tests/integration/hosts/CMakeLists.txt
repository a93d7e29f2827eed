weir_pytest(kafka)
weir_compatibility(test_sharing)

# These mostly wait for sessions and leases to end, so they start first and others run beside them.
set_tests_properties(test_failover test_fault_run test_state_outage PROPERTIES COST 1000)
