weir_gtest(restart_test unit USES weir_state)
