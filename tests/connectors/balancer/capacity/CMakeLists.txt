weir_gtest(capacity_test unit USES weir_capacity)
