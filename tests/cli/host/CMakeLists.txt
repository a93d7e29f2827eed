weir_pytest(cli)

# Each has a folder of its own, away from the bundled plugins.
function(weir_test_plugin name source)
  weir_add_plugin(${name} plugins/${source})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins/${name}")
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE fmt::fmt)
endfunction()

weir_test_plugin(echo echo.cpp)

foreach(fault no_entry_point other_abi other_layout missing_symbol duplicate_name throwing_entry
              throwing_factory)
  weir_test_plugin(${fault} broken.cpp)
  string(TOUPPER ${fault} macro)
  target_compile_definitions(${fault} PRIVATE ${macro})
endforeach()
# These two lack a symbol on purpose, which the usual link options would refuse.
set_target_properties(no_entry_point missing_symbol PROPERTIES LINK_OPTIONS "")
