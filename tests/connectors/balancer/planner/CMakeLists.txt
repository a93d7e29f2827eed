weir_gtest(planner_test unit USES weir_planner weir_verify weir_reports)
