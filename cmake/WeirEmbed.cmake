# weir_embed_files(TARGET FUNCTION FILE...): compiles the files into TARGET, under their names
# without folders, and defines `std::vector<weir::EmbeddedFile> FUNCTION()`, which the caller
# declares. FUNCTION may have a namespace.
function(weir_embed_files target function)
  set(files)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND files "${file}")
  endforeach()
  string(MAKE_C_IDENTIFIER "${function}" stem)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp")
  add_custom_command(OUTPUT "${source}" VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DFUNCTION=${function}" "-DFILES=${files}" "-DOUTPUT=${source}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${files} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  target_sources(${target} PRIVATE "${source}")
endfunction()

# The build runs this file as a script to write that source.
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  set(rows "")
  foreach(file IN LISTS FILES)
    cmake_path(GET file FILENAME name)
    file(SIZE "${file}" size)
    file(READ "${file}" bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND rows "  {\"${name}\", {\"${bytes}\", ${size}}},\n")
  endforeach()
  string(REGEX MATCH "^((.*)::)?([^:]+)$" parts "${FUNCTION}")
  set(code "std::vector<weir::EmbeddedFile> ${CMAKE_MATCH_3}() { return {\n${rows}}; }\n")
  if(CMAKE_MATCH_2)
    set(code "namespace ${CMAKE_MATCH_2} {\n${code}}\n")
  endif()
  file(WRITE "${OUTPUT}" "#include <weir/plugin.h>\n"
    "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n" "${code}")
endif()
