weir_gtest(consumer_test unit USES weir_kafka)
