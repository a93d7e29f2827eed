weir_gtest(serde_test unit USES weir_serde)
