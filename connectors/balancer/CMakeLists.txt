# The pure parts. The verifier uses the model alone, so it cannot share logic with the planner.
weir_library(weir_model STATIC FOLDERS model USES weir::weir Boost::headers
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2)
target_compile_definitions(weir_model PUBLIC $<$<CONFIG:Release>:BOOST_DISABLE_ASSERTS>) # BrokerList
weir_library(weir_planner STATIC FOLDERS planner USES weir_model)
weir_library(weir_topicmappr STATIC FOLDERS topicmappr USES weir_model)
weir_library(weir_verify STATIC FOLDERS verify USES weir_model)
weir_library(weir_resilience STATIC FOLDERS resilience USES weir_model)
weir_library(weir_history STATIC FOLDERS history USES weir_model)
target_compile_definitions(weir_history PRIVATE BOOST_UBLAS_NDEBUG) # Its checks throw on rounding.
weir_library(weir_capacity STATIC FOLDERS capacity USES weir_history weir_planner)
weir_library(weir_formats STATIC FOLDERS formats USES weir_model
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)

weir_library(weir_execution STATIC FOLDERS execution USES weir_verify)
weir_library(weir_restart STATIC FOLDERS restart USES weir_formats)
weir_library(weir_metrics STATIC FOLDERS metrics USES weir_history weir_serde
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_reports STATIC FOLDERS reports
  USES weir_capacity weir_formats weir_resilience weir_topicmappr
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_state STATIC FOLDERS state USES weir_health weir_metrics weir_restart
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_health STATIC FOLDERS health USES weir_execution weir_reports weir_restart
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_cluster STATIC FOLDERS cluster USES weir_health weir_state weir_kafka
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_alerts STATIC FOLDERS alerts USES weir_kafka weir_serde
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_import STATIC FOLDERS import USES weir_formats weir_metrics
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson ZLIB::ZLIB)

# The connectors.
weir_library(weir_collector STATIC FOLDERS collector USES weir_cluster
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_publisher STATIC FOLDERS publisher
  USES weir_cluster weir_planner weir_reports weir_resilience PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_executor STATIC FOLDERS executor USES weir_alerts weir_cluster
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2 "${CCTZ}")
weir_library(weir_monitor STATIC FOLDERS monitor USES weir_alerts weir_cluster
  PRIVATE nlohmann_json::nlohmann_json)

weir_library(weir_commands STATIC FOLDERS commands
  USES weir_collector weir_executor weir_import weir_publisher weir_topicmappr
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::rdkafka)

weir_add_plugin(balancer plugin.cpp)
target_link_libraries(balancer PRIVATE weir_commands weir_monitor)

file(GLOB console CONFIGURE_DEPENDS console/*.js)
weir_embed_files(balancer weir::balancer::console_files ${console} "${CHART_JS}")
