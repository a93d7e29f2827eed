# scripts/fuzz builds this in the tree of `scripts/sanitize address`, whose libraries it shares.
# Other trees never build it, but lint needs its compile commands.
weir_sources(targets .)
add_executable(weir_fuzz EXCLUDE_FROM_ALL ${targets})
target_link_options(weir_fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(weir_fuzz PRIVATE weir_cli weir_import weir_kafka nlohmann_json::nlohmann_json)
