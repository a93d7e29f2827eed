# Without pytest, whose start would take longer than the test.
find_program(PYTHON NAMES python3 REQUIRED)
weir_add_test(test_includes unit "${PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/test_includes.py")
add_custom_target(test_includes) # It needs nothing built.
weir_add_test(test_architecture_page unit "${PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/test_architecture_page.py")
add_custom_target(test_architecture_page)
