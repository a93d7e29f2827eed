weir_pytest(kafka)
weir_compatibility(test_groups_follow)

# These mostly wait, so they start first and other tests run beside them.
set_tests_properties(test_runbooks test_switching PROPERTIES COST 900)
