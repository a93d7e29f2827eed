weir_gtest(admin_kafka_test kafka USES weir_kafka)
weir_pytest(kafka)
weir_compatibility(admin_kafka_test test_new_topics)
