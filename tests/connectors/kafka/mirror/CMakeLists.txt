weir_gtest(kafka_copy_test unit USES weir_kafka_mirror)
