weir_gtest(kafka_cluster_admin_test kafka USES weir_driver)
weir_pytest(kafka)
