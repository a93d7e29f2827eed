weir_gtest(net_test unit USES weir_kafka)
