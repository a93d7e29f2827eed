# Clang leaves the sanitizer runtime for the executable to supply.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(WEIR_NO_UNDEFINED LINKER:-z,defs)
endif()

# weir_add_plugin(NAME SOURCE...): the module NAME.so, which exports weir_plugin() and nothing else.
function(weir_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/weir")
  target_link_libraries(${name} PRIVATE weir::weir)
  target_link_options(${name} PRIVATE ${WEIR_NO_UNDEFINED}
    "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
endfunction()
