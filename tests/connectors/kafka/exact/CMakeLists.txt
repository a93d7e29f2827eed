weir_gtest(exact_test unit USES weir_kafka nlohmann_json::nlohmann_json)
