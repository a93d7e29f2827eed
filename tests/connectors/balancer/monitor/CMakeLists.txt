weir_gtest(monitor_test unit USES weir_monitor)
