weir_gtest(collector_test unit USES weir_collector)
