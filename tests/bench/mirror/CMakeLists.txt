add_executable(bare_copy bare_copy.cpp)
set_target_properties(bare_copy PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
target_include_directories(bare_copy PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(bare_copy PRIVATE PkgConfig::rdkafka)
