weir_gtest(kafka_base_test unit USES weir_kafka)
