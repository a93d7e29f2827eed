# libweir.so: what plugins see. Host and plugins share the one copy.
weir_library(weir_api SHARED FOLDERS api USES Threads::Threads
  PRIVATE weir_config CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::SSL spdlog::spdlog)
set_target_properties(weir_api PROPERTIES OUTPUT_NAME weir)
add_library(weir::weir ALIAS weir_api)
set_source_files_properties(api/version.cpp PROPERTIES
  COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")

weir_library(weir_host STATIC FOLDERS host USES weir::weir
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
