weir_gtest(alerts_test unit USES weir_alerts)
