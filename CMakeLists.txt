cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES CXX)

option(WEIR_TESTS "Build the tests" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sanitize.cmake)
include(cmake/Targets.cmake)
include(cmake/WeirEmbed.cmake)
include(cmake/WeirPlugin.cmake)

add_subdirectory(config)
add_subdirectory(framework)
add_subdirectory(diag)
add_subdirectory(serde)
add_subdirectory(connectors/kafka)
add_subdirectory(connectors/balancer)
add_subdirectory(cli)
weir_optimise_less(weir_api weir_cli weir_cluster weir_collector weir_commands weir_diag weir_executor
  weir_host weir_kafka_mirror weir_kafka_store weir_publisher weir_reports weir_state kafka
  weir_kafka_failover weir_kafka_audit)

include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
