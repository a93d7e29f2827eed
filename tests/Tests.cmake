# weir_test_binary(NAME [USES library...]): a GoogleTest program of this folder's .cpp files.
function(weir_test_binary name)
  cmake_parse_arguments(arg "" "" "USES" ${ARGN})
  weir_sources(sources .)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  target_compile_options(${name} PRIVATE -O0) # Test code compiles in half the time.
  target_compile_definitions(${name} PRIVATE WEIR_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
  target_link_libraries(${name} PRIVATE ${arg_USES} fmt::fmt GTest::gmock_main rapidcheck)
endfunction()

# Folders of tests/ whose GoogleTest programs get the label `threads`, and so run under TSan too.
set(threaded_folders "^(diag|framework|connectors/kafka/(admin|base|login|net)|integration/store)(/|$)")

file(STRINGS "${PROJECT_SOURCE_DIR}/tests/local-logins.env" local_logins REGEX "^[A-Z]")
string(REPLACE "@FIXTURES@" "${PROJECT_SOURCE_DIR}/tests/fixtures" local_logins "${local_logins}")

# weir_add_test(NAME LABEL COMMAND...): tests labelled `kafka` run with the shared brokers up.
# Each test has a target of its name, which builds all that it runs.
function(weir_add_test name label)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS ${label}
    ENVIRONMENT "WEIR_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1;${local_logins}")
  if(label STREQUAL "kafka")
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED shared_brokers)
  endif()
endfunction()

# weir_gtest(NAME LABEL [USES library...]): LABEL is `unit` or `kafka`.
function(weir_gtest name label)
  weir_test_binary(${name} ${ARGN})
  weir_add_test(${name} ${label} ${name} --gtest_brief=1)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}/tests" "${CMAKE_CURRENT_SOURCE_DIR}")
  if(folder MATCHES "${threaded_folders}")
    set_property(TEST ${name} APPEND PROPERTY LABELS threads)
  endif()
endfunction()

# weir_pytest(LABEL): a test for each test_*.py here, which drive the built program from outside.
# LABEL is `cli` or `kafka`.
function(weir_pytest label)
  file(GLOB files CONFIGURE_DEPENDS test_*.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    weir_add_test(${name} ${label} "${PYTEST}" -q "${file}")
    add_custom_target(${name})
    add_dependencies(${name} programs_under_test)
  endforeach()
endfunction()

# weir_compatibility([NAME...]): these tests, by default all that the folder has declared, depend on
# the version of Kafka. CI runs them again on another version.
function(weir_compatibility)
  if(NOT ARGN)
    get_directory_property(ARGN TESTS)
  endif()
  set_property(TEST ${ARGN} APPEND PROPERTY LABELS compatibility)
endfunction()
