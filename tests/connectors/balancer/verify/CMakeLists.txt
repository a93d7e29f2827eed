weir_gtest(verify_test unit USES weir_verify)
