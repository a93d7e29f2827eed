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

# weir_add_test(NAME LABEL COMMAND...): tests labelled `kafka` run with the shared brokers up.
function(weir_add_test name label)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 900
    ENVIRONMENT "WEIR_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
  if(label STREQUAL "kafka")
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED shared_brokers)
  endif()
endfunction()

# weir_gtest(NAME LABEL [USES library...]): LABEL is `unit` or `kafka`.
function(weir_gtest name label)
  weir_test_binary(${name} ${ARGN})
  weir_add_test(${name} ${label} ${name} --gtest_brief=1)
endfunction()

# weir_pytest(LABEL): a test for each test_*.py here, which drive the built program from outside.
# LABEL is `cli` or `kafka`.
function(weir_pytest label)
  file(GLOB files CONFIGURE_DEPENDS test_*.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    weir_add_test(${name} ${label} "${PYTEST}" -q "${file}")
  endforeach()
endfunction()
