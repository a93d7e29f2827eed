weir_library(weir_kafka SHARED FOLDERS client security admin records traffic base USES weir::weir
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::rdkafka PkgConfig::re2
          PkgConfig::codecs ZLIB::ZLIB)

weir_library(weir_kafka_copy STATIC FOLDERS plugin/copy USES weir_kafka
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::rdkafka PkgConfig::re2)
weir_library(weir_kafka_store STATIC FOLDERS plugin/store USES weir_kafka
  PRIVATE ZLIB::ZLIB)

weir_add_plugin(kafka plugin/plugin.cpp plugin/cluster_keys.cpp plugin/offsets_route.cpp)
target_link_libraries(kafka PRIVATE weir_kafka_copy weir_kafka_store)
