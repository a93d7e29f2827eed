weir_pytest(kafka)
weir_compatibility(test_connect)
