weir_library(weir_config OBJECT FOLDERS . PRIVATE Boost::headers nlohmann_json::nlohmann_json)
