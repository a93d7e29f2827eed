find_program(PYTHON python3 REQUIRED)

foreach(action up down)
  add_test(NAME shared_brokers_${action} COMMAND "${PYTHON}" -B -m support.shared ${action}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests")
  set_tests_properties(shared_brokers_${action} PROPERTIES TIMEOUT 900
    ENVIRONMENT "WEIR_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
set_tests_properties(shared_brokers_up PROPERTIES FIXTURES_SETUP shared_brokers)
set_tests_properties(shared_brokers_down PROPERTIES FIXTURES_CLEANUP shared_brokers)

# Only a build with TSan links this.
add_library(weir_c11_threads OBJECT EXCLUDE_FROM_ALL c11_threads.cpp)
