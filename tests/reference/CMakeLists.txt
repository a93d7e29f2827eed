# It stands beside weir, where it finds the same plugins.
add_executable(weir_declarations declarations.cpp)
target_compile_options(weir_declarations PRIVATE -O0)
target_link_libraries(weir_declarations PRIVATE weir_cli nlohmann_json::nlohmann_json)
add_dependencies(weir_declarations kafka serde balancer)

weir_pytest(cli)
