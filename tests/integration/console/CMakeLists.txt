weir_pytest(kafka)
