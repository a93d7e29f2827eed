# Every path is relative to the prefix, so an installation can be moved. The libraries have a folder
# of their own, which the tarball also uses for those that it carries.
set(runtime lib/weir/runtime)
set_target_properties(weir PROPERTIES INSTALL_RPATH "$ORIGIN/../${runtime}")
set_target_properties(weir_api weir_kafka PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(balancer kafka serde PROPERTIES INSTALL_RPATH "$ORIGIN/runtime")
# Unlike a RUNPATH, the program's RPATH also finds what the carried libraries need in turn.
target_link_options(weir PRIVATE LINKER:--disable-new-dtags)

install(TARGETS weir RUNTIME DESTINATION bin)
install(TARGETS weir_api weir_kafka LIBRARY DESTINATION ${runtime} NAMELINK_SKIP)
install(TARGETS balancer kafka serde LIBRARY DESTINATION lib/weir)

include(CMakePackageConfigHelpers)
configure_file(cmake/weirConfig.cmake.in sdk/weirConfig.cmake @ONLY)
# A plugin's source keeps building against every later release.
write_basic_package_version_file(sdk/weirConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY framework/include/ connectors/kafka/include/ DESTINATION include)
install(FILES "${PROJECT_BINARY_DIR}/sdk/weirConfig.cmake"
              "${PROJECT_BINARY_DIR}/sdk/weirConfigVersion.cmake"
              cmake/WeirEmbed.cmake cmake/WeirPlugin.cmake cmake/plugin.map
  DESTINATION lib/cmake/weir)

install(FILES packaging/weir.1 DESTINATION share/man/man1)
install(FILES packaging/weir.bash DESTINATION share/bash-completion/completions RENAME weir)
install(FILES packaging/alerts.yml packaging/server.properties packaging/weir.service
  DESTINATION share/weir)

# Laid out as in the source, so that the manual's links hold.
install(FILES README.md CHANGELOG.md packaging/copyright DESTINATION share/doc/weir)
install(DIRECTORY docs examples DESTINATION share/doc/weir PATTERN build EXCLUDE)
install(DIRECTORY config/examples DESTINATION share/doc/weir/config)
