weir_gtest(health_test unit USES weir_health)
