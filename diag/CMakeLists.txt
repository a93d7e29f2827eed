weir_library(weir_diag STATIC FOLDERS . USES weir_host
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::prometheus)
