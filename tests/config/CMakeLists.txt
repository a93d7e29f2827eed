weir_gtest(config_test unit USES weir::weir)
