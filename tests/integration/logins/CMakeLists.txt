weir_pytest(kafka)
weir_compatibility()
