weir_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(weir_cli STATIC ${sources})
target_link_libraries(weir_cli PUBLIC weir_diag fmt::fmt PRIVATE
  Boost::program_options nlohmann_json::nlohmann_json)

add_executable(weir main.cpp)
target_link_libraries(weir PRIVATE weir_cli)

# Replies and batches are allocated on one thread and freed on another, which glibc's allocator
# does under a lock. A sanitizer brings its own.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_libraries(weir PRIVATE "$<LINK_LIBRARY:ALWAYS,${MIMALLOC}>")
endif()
