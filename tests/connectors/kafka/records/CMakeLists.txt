weir_gtest(records_test unit USES weir_kafka)
