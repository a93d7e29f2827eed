weir_gtest(assignor_test unit USES weir_kafka)
