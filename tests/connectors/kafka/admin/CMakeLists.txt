weir_gtest(admin_test unit USES weir_kafka PkgConfig::rdkafka)
