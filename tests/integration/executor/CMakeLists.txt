weir_pytest(kafka)

# Long, and mostly waiting: start early.
set_tests_properties(test_executor_connector test_executor_recovery PROPERTIES COST 900)
