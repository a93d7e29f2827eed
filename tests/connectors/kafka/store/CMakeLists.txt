weir_gtest(state_log_test unit USES weir_kafka_store)
