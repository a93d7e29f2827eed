weir_gtest(state_test unit USES weir_state)
