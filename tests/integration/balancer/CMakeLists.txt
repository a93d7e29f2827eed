weir_pytest(kafka)

# Long: start early.
set_tests_properties(test_balancer_cluster test_balancer_stream PROPERTIES COST 800)
