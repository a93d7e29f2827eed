weir_gtest(kafka_map_test kafka USES weir_kafka_store)
weir_pytest(kafka)
weir_compatibility()
