weir_gtest(resilience_test unit USES weir_resilience)
