# weir_sources(OUT FOLDER...): the .cpp files directly in these folders.
#
# Most of a file's compile time goes to headers and templates that its neighbours use too, so each
# folder is compiled as one unit. Names in unnamed namespaces must then differ within a folder.
function(weir_sources out)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    list(APPEND all ${sources})
  endforeach()
  set(${out} ${all} PARENT_SCOPE)
endfunction()

# CMake has no variable for the mode, so it is set on each target once all are declared.
function(weir_unite_folder folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  set_property(TARGET ${targets} PROPERTY UNITY_BUILD_MODE GROUP)
  get_directory_property(below DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(each IN LISTS below)
    weir_unite_folder("${each}")
  endforeach()
endfunction()
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
cmake_language(DEFER CALL weir_unite_folder "${PROJECT_SOURCE_DIR}")

# weir_library(NAME TYPE FOLDERS folder... [USES target...] [PRIVATE library...])
#
# USES is the architecture: shared libraries and plugins link with `-z defs` and each test binary
# links one library, so a call into a part that is not listed fails to link.
function(weir_library name type)
  cmake_parse_arguments(arg "" "" "FOLDERS;USES;PRIVATE" ${ARGN})
  weir_sources(sources ${arg_FOLDERS})
  add_library(${name} ${type} ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}"
    "${PROJECT_SOURCE_DIR}/framework/include" "${PROJECT_SOURCE_DIR}/connectors/kafka/include")
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE fmt::fmt ${arg_PRIVATE})
  if(type STREQUAL "SHARED")
    set(exports "${PROJECT_SOURCE_DIR}/cmake/library.map")
    set_target_properties(${name} PROPERTIES SOVERSION ${WEIR_ABI} LINK_DEPENDS "${exports}")
    target_link_options(${name} PRIVATE ${WEIR_NO_UNDEFINED} "LINKER:--version-script=${exports}")
  endif()
endfunction()

# For targets where the benchmarks spend next to no time. -O1 compiles in three quarters of the time.
function(weir_optimise_less)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()

# The plugin ABI number is the SONAME too, so a stale plugin cannot bind to a newer library.
file(STRINGS "${PROJECT_SOURCE_DIR}/framework/include/weir/entry_point.h" abi_line REGEX " kAbi = ")
string(REGEX REPLACE ".* kAbi = ([0-9]+).*" "\\1" WEIR_ABI "${abi_line}")
