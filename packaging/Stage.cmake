# CPack runs this on the installed files, just before it packs them.
set(root "${CPACK_TEMPORARY_DIRECTORY}")

if(CPACK_GENERATOR STREQUAL "DEB")
  file(MAKE_DIRECTORY "${root}/etc/weir" "${root}/lib/systemd/system")
  file(RENAME "${root}/usr/share/weir/server.properties" "${root}/etc/weir/server.properties")
  file(RENAME "${root}/usr/share/weir/weir.service" "${root}/lib/systemd/system/weir.service")
  execute_process(COMMAND gzip -9n "${root}/usr/share/man/man1/weir.1" COMMAND_ERROR_IS_FATAL ANY)
else()
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND python3 "${CMAKE_CURRENT_LIST_DIR}/carry_libraries.py" "${root}")
endif()
