# For scripts/sanitize and scripts/fuzz: a tree with Clang and -DWEIR_SANITIZE=address or thread.
if(NOT WEIR_SANITIZE)
  return()
endif()

# The build must stay short. Optimising under a sanitizer would triple its time, and a check at
# every use of a pointer adds little to what ASan finds.
if(WEIR_SANITIZE STREQUAL "address")
  set(CMAKE_CXX_FLAGS "-fsanitize=address,undefined,float-cast-overflow")
  string(APPEND CMAKE_CXX_FLAGS " -fno-sanitize=alignment,null,vptr -fno-sanitize-recover=all")
  add_compile_options(-fsanitize-address-outline-instrumentation -D_GLIBCXX_ASSERTIONS)
else()
  set(CMAKE_CXX_FLAGS "-fsanitize=thread")
endif()
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -gline-tables-only")
add_compile_options(-w "SHELL:-Xclang -fno-pch-timestamp")
if(CCACHE)
  list(INSERT CMAKE_CXX_COMPILER_LAUNCHER 3 CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()

# Every target shares the precompiled headers, so all must be compiled alike.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE -fPIC)
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS) # Its -pthread.
function(weir_precompile name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT "${PROJECT_BINARY_DIR}/${name}.cpp")
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE <algorithm> <array> <atomic> <chrono> <cmath>
    <condition_variable> <deque> <functional> <future> <map> <memory> <mutex> <numeric> <optional>
    <random> <ranges> <set> <span> <string> <thread> <unordered_map> <vector> <fmt/format.h>
    <nlohmann/json.hpp> ${ARGN})
endfunction()
weir_precompile(product_headers)
weir_precompile(test_headers <gmock/gmock.h>)

# libFuzzer steers by the coverage of these.
set(fuzzed weir_api weir_config weir_diag weir_formats weir_fuzz weir_host weir_import weir_kafka
  weir_metrics weir_model weir_serde)

function(weir_sanitize_folder folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE" AND target MATCHES "_test$")
      target_precompile_headers(${target} REUSE_FROM test_headers)
    elseif(type MATCHES "^(EXECUTABLE|STATIC|SHARED|OBJECT|MODULE)" AND NOT target MATCHES "_headers$")
      target_precompile_headers(${target} REUSE_FROM product_headers)
    endif()
    if(WEIR_SANITIZE STREQUAL "address" AND target IN_LIST fuzzed)
      target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters,trace-cmp,pc-table)
    endif()
    if(type STREQUAL "EXECUTABLE" AND WEIR_SANITIZE STREQUAL "thread")
      target_sources(${target} PRIVATE "${PROJECT_SOURCE_DIR}/tests/support/c11_threads.cpp")
      target_link_options(${target} PRIVATE -rdynamic)
    endif()
  endforeach()
  get_directory_property(below DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(each IN LISTS below)
    weir_sanitize_folder("${each}")
  endforeach()
endfunction()
cmake_language(DEFER CALL weir_sanitize_folder "${PROJECT_SOURCE_DIR}")
