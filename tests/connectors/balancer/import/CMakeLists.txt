weir_gtest(import_test unit USES weir_import)
