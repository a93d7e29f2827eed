weir_library(weir_diag STATIC FOLDERS . USES weir_host
  PRIVATE Boost::headers CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::prometheus)
