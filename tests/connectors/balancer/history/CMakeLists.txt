weir_gtest(history_test unit USES weir_publisher)
