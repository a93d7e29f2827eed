weir_library(weir_serde STATIC FOLDERS codec USES weir::weir
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)

weir_sources(sources plugin)
weir_add_plugin(serde ${sources})
target_link_libraries(serde PRIVATE weir_serde fmt::fmt)
