weir_gtest(login_test unit USES weir_kafka_store)
