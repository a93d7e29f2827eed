weir_gtest(kafka_audit_test unit USES weir_kafka_audit nlohmann_json::nlohmann_json)
