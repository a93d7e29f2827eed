# The pure parts. The verifier uses the model alone, so it cannot share logic with the planner.
weir_library(weir_model STATIC FOLDERS model USES weir::weir
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2)
weir_library(weir_planner STATIC FOLDERS planner USES weir_model)
weir_library(weir_topicmappr STATIC FOLDERS planner/topicmappr USES weir_model)
weir_library(weir_verify STATIC FOLDERS verify USES weir_model)
weir_library(weir_resilience STATIC FOLDERS resilience USES weir_model)
weir_library(weir_machine STATIC FOLDERS executor USES weir_model weir_marks weir_verify
  PRIVATE nlohmann_json::nlohmann_json)

# The edges.
weir_library(weir_formats STATIC FOLDERS formats USES weir_model
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)
weir_library(weir_input STATIC FOLDERS formats/input USES weir_formats weir_metrics
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson ZLIB::ZLIB)
weir_library(weir_metrics STATIC FOLDERS stream/metrics stream/collector
  USES weir_model weir_serde weir_kafka
  PRIVATE CURL::libcurl nlohmann_json::nlohmann_json)
weir_library(weir_marks STATIC FOLDERS stream USES weir_model PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_driver STATIC FOLDERS executor/driver USES weir_machine weir_marks weir_metrics)
weir_library(weir_stream STATIC FOLDERS stream/balancer stream/executor
  USES weir_driver weir_metrics weir_formats weir_planner weir_resilience weir_verify
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_commands STATIC FOLDERS commands
  USES weir_stream weir_input weir_resilience weir_topicmappr
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::rdkafka)

weir_add_plugin(balancer plugin.cpp)
target_link_libraries(balancer PRIVATE weir_commands)

file(GLOB console CONFIGURE_DEPENDS console/*.js)
weir_embed_files(balancer weir::balancer::console_files ${console} "${CHART_JS}")
