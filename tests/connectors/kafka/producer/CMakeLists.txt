weir_gtest(producer_test unit USES weir_kafka PkgConfig::rdkafka)
