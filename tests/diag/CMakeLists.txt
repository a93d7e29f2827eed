weir_gtest(diag_test unit USES weir_cli)
