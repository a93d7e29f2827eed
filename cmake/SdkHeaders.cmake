# cmake -DSOURCE=CHECKOUT -DOUT=FOLDER -P SdkHeaders.cmake
#
# Joins the public headers into <weir/plugin.h> and <weir/kafka.h>. With two files, no plugin can
# come to depend on how the source tree is divided.
cmake_minimum_required(VERSION 3.25)

file(GLOB plugin_headers RELATIVE "${SOURCE}" "${SOURCE}/framework/api/*.h")
list(REMOVE_ITEM plugin_headers framework/api/watchers.h)
list(PREPEND plugin_headers config/errors.h config/properties.h config/settings.h config/units.h)
set(kafka_headers kafka_connector.h record_handler.h source_spec.h)
list(TRANSFORM kafka_headers PREPEND connectors/kafka/base/)

# Adds a header to `body`, after those that it includes, and what it takes from the standard
# library to `standard`.
function(append header)
  if(header IN_LIST done)
    return()
  endif()
  list(APPEND done ${header})
  file(READ "${SOURCE}/${header}" text)
  string(REGEX MATCHALL "#include [^\n]+" includes "${text}")
  foreach(line IN LISTS includes)
    string(REGEX REPLACE "#include \"(.+)\"" "\\1" included "${line}")
    if(line MATCHES "^#include <[a-z_]+>$")
      list(APPEND standard "${line}")
    elseif(included IN_LIST public)
      append(${included})
    else()
      message(FATAL_ERROR "${header} is part of the SDK, so it may include only the standard "
                          "library and other parts. Remove: ${line}")
    endif()
  endforeach()
  string(REGEX REPLACE "(#pragma once|#include [^\n]+)\n+" "" text "${text}")
  string(APPEND body "\n${text}")
  return(PROPAGATE done standard body)
endfunction()

function(write_header name top)
  set(public ${done} ${ARGN})
  foreach(header IN LISTS ARGN)
    append(${header})
  endforeach()
  list(REMOVE_DUPLICATES standard)
  list(SORT standard)
  list(JOIN standard "\n" standard)
  file(WRITE "${OUT}/${name}" "#pragma once\n\n${top}\n${standard}\n\n#pragma GCC diagnostic push\n"
    "#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n"
    "${body}\n#pragma GCC diagnostic pop\n")
  return(PROPAGATE done)
endfunction()

write_header(plugin.h "// weir's plugin API.\n" ${plugin_headers})
write_header(kafka.h "// The base of connectors that read Kafka.\n\n#include <weir/plugin.h>\n"
             ${kafka_headers})
