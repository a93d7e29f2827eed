weir_gtest(executor_test unit USES weir_executor)
