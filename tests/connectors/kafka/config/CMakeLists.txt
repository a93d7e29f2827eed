weir_gtest(cluster_settings_test unit USES weir_kafka PkgConfig::rdkafka)
