file(GLOB targets CONFIGURE_DEPENDS *.cpp)

# In the main tree these files are never built, but lint needs their compile commands.
if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_library(weir_fuzz_targets OBJECT EXCLUDE_FROM_ALL ${targets})
  target_include_directories(weir_fuzz_targets PRIVATE "${PROJECT_SOURCE_DIR}")
  return()
endif()

# scripts/fuzz configures this folder as a project of its own, with Clang.
cmake_minimum_required(VERSION 3.25)
project(weir_fuzz LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${root}"
      CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
endif()

find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

# Each NAME_fuzz.cpp has a NAME_fuzz.sources with the product's files that it needs, as patterns.
file(GLOB lists CONFIGURE_DEPENDS *.sources)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lists})
foreach(list IN LISTS lists)
  file(STRINGS "${list}" listed)
  list(APPEND patterns ${listed})
endforeach()
list(TRANSFORM patterns PREPEND "${root}")
file(GLOB sources CONFIGURE_DEPENDS ${patterns})

add_executable(weir_fuzz ${targets} ${sources})
target_include_directories(weir_fuzz PRIVATE "${root}")
target_compile_definitions(weir_fuzz PRIVATE _GLIBCXX_ASSERTIONS WEIR_VERSION="fuzz")
# The build must stay short. Optimising under the sanitizers would triple its time, and a check at
# every use of a pointer adds little to what ASan finds.
set(sanitize -fsanitize=fuzzer,address,undefined,float-cast-overflow
  -fno-sanitize=alignment,null,vptr -fno-sanitize-recover=all)
target_compile_options(weir_fuzz PRIVATE -O0 -gline-tables-only -ffunction-sections -w ${sanitize}
  -fpch-instantiate-templates -fsanitize-address-outline-instrumentation "SHELL:-Xclang -fno-pch-timestamp")
target_precompile_headers(weir_fuzz PRIVATE <algorithm> <array> <chrono> <cmath> <functional> <map>
  <memory> <optional> <set> <span> <string> <unordered_map> <vector> <fmt/format.h>
  <future> <mutex> <thread> <nlohmann/json.hpp>)
target_link_options(weir_fuzz PRIVATE LINKER:--gc-sections ${sanitize})
target_link_libraries(weir_fuzz PRIVATE CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json
  OpenSSL::SSL PkgConfig::prometheus PkgConfig::rdkafka PkgConfig::re2 simdjson::simdjson
  spdlog::spdlog ZLIB::ZLIB)
