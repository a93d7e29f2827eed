weir_pytest(cli)
