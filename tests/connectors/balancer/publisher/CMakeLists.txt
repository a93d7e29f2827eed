weir_gtest(publisher_test unit USES weir_publisher weir_executor)
