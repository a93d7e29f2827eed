weir_library(weir_kafka SHARED FOLDERS records protocol config login net admin consumer producer exact base
  USES weir::weir
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::re2
          PkgConfig::codecs PkgConfig::kerberos ZLIB::ZLIB)
target_compile_definitions(weir_kafka PRIVATE ZLIB_CONST)

weir_library(weir_kafka_mirror STATIC FOLDERS mirror USES weir_kafka
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::re2)
weir_library(weir_kafka_failover STATIC FOLDERS failover USES weir_kafka_mirror
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::re2)
weir_library(weir_kafka_store STATIC FOLDERS store USES weir_kafka
  PRIVATE ZLIB::ZLIB)
weir_library(weir_kafka_audit STATIC FOLDERS audit USES weir_kafka_failover
  PRIVATE nlohmann_json::nlohmann_json)
weir_library(weir_kafka_connect STATIC FOLDERS connect USES weir_kafka PRIVATE OpenSSL::SSL)

weir_sources(sources plugin)
weir_add_plugin(kafka ${sources})
target_link_libraries(kafka PRIVATE weir_kafka_failover weir_kafka_audit weir_kafka_store
  weir_kafka_connect nlohmann_json::nlohmann_json)

file(GLOB console CONFIGURE_DEPENDS console/*.js)
weir_embed_files(kafka weir::kafka::console_files ${console})
