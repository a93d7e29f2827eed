weir_gtest(host_test unit USES weir_diag)
