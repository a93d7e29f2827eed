weir_gtest(input_test unit USES weir_input)
