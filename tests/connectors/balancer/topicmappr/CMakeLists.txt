weir_gtest(offload_test unit USES weir_topicmappr)
