find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

include(Tests.cmake)

# What the pytest files run: weir, its plugins, and the plugins that the folders below declare.
add_custom_target(programs_under_test)
add_dependencies(programs_under_test weir kafka serde balancer weir_declarations)

# Each folder with a CMakeLists.txt declares its own tests.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
list(REMOVE_ITEM lists CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "MODULE_LIBRARY")
      add_dependencies(programs_under_test ${target})
    endif()
  endforeach()
endforeach()
