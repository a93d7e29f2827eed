weir_sources(sources .)
add_executable(weir ${sources})
target_link_libraries(weir PRIVATE weir_diag
  Boost::program_options CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json)

# librdkafka allocates each record on one thread and frees it on another, which glibc's allocator
# does under a lock. A sanitizer brings its own.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_libraries(weir PRIVATE "$<LINK_LIBRARY:ALWAYS,${MIMALLOC}>")
endif()
