weir_library(weir_diag STATIC FOLDERS . USES weir_host
  PRIVATE Boost::url nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::prometheus)

file(GLOB console CONFIGURE_DEPENDS console/*.html console/*.css console/*.js console/*.svg)
weir_embed_files(weir_diag weir::console_files ${console})
