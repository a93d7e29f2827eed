weir_gtest(kafka_cluster_admin_test kafka USES weir_cluster)
weir_pytest(kafka)
weir_compatibility(kafka_cluster_admin_test test_apply_outages)

# Long, and mostly waiting: start early.
set_tests_properties(test_apply_moves test_apply_outages test_apply_rates test_apply_recovery test_apply_safety
  PROPERTIES COST 900)
