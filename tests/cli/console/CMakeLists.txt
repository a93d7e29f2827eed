weir_pytest(cli)

weir_add_plugin(echo_panel plugin/plugin.cpp)
weir_embed_files(echo_panel panel_files plugin/panels.js)
set_target_properties(echo_panel PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins/echo_panel")
