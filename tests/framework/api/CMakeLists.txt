weir_gtest(lease_test unit USES weir::weir)
