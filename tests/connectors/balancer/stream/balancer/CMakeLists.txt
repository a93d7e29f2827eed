weir_gtest(balancer_stream_test unit USES weir_stream)
