# weir_sources(OUT FOLDER...): the .cpp files directly in these folders.
function(weir_sources out)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# weir_library(NAME TYPE FOLDERS folder... [USES target...] [PRIVATE library...])
#
# USES is the architecture: shared libraries and plugins link with `-z defs` and each test binary
# links one library, so a call into a part that is not listed fails to link.
function(weir_library name type)
  cmake_parse_arguments(arg "" "" "FOLDERS;USES;PRIVATE" ${ARGN})
  weir_sources(sources ${arg_FOLDERS})
  add_library(${name} ${type} ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE fmt::fmt ${arg_PRIVATE})
  if(type STREQUAL "SHARED")
    set(exports "${PROJECT_SOURCE_DIR}/cmake/library.map")
    set_target_properties(${name} PROPERTIES SOVERSION ${WEIR_ABI} LINK_DEPENDS "${exports}")
    target_link_options(${name} PRIVATE ${WEIR_NO_UNDEFINED} "LINKER:--version-script=${exports}")
  endif()
endfunction()

# The plugin ABI number is the SONAME too, so a stale plugin cannot bind to a newer library.
file(STRINGS "${PROJECT_SOURCE_DIR}/framework/api/plugin.h" abi_line REGEX " kAbi = ")
string(REGEX REPLACE ".* kAbi = ([0-9]+).*" "\\1" WEIR_ABI "${abi_line}")
