weir_gtest(formats_test unit USES weir_reports)
