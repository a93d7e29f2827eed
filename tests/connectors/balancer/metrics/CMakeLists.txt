weir_gtest(load_model_test unit USES weir_metrics)
