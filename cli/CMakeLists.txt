weir_sources(sources .)
add_executable(weir ${sources})
target_link_libraries(weir PRIVATE weir_diag
  Boost::program_options CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json)
