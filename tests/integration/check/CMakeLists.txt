weir_pytest(kafka)

# Long, and mostly waiting: start early.
set_tests_properties(test_live_check PROPERTIES COST 200)
