# The SDK's two headers, in build/include/. A plugin in this tree that links weir_sdk sees them.
set(WEIR_SDK_HEADERS plugin.h kafka.h)
list(TRANSFORM WEIR_SDK_HEADERS PREPEND "${PROJECT_BINARY_DIR}/include/weir/")
file(GLOB parts CONFIGURE_DEPENDS config/*.h framework/api/*.h connectors/kafka/base/*.h)
add_custom_command(OUTPUT ${WEIR_SDK_HEADERS}
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUT=${PROJECT_BINARY_DIR}/include/weir"
          -P "${CMAKE_CURRENT_LIST_DIR}/SdkHeaders.cmake"
  DEPENDS ${parts} "${CMAKE_CURRENT_LIST_DIR}/SdkHeaders.cmake"
  COMMENT "Joining the SDK's headers")
add_library(weir_sdk INTERFACE ${WEIR_SDK_HEADERS})
target_include_directories(weir_sdk INTERFACE "${PROJECT_BINARY_DIR}/include")
