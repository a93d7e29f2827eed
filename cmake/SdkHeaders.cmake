# cmake -DSOURCE=CHECKOUT -DOUT=FOLDER -P SdkHeaders.cmake
#
# Joins the public headers into <weir/plugin.h> and <weir/kafka.h>. With two files, no plugin can
# come to depend on how the source tree is divided.
cmake_minimum_required(VERSION 3.25)

file(GLOB plugin_headers RELATIVE "${SOURCE}" "${SOURCE}/framework/api/*.h")
list(REMOVE_ITEM plugin_headers framework/api/store_upkeep.h framework/api/watchers.h)
list(PREPEND plugin_headers config/errors.h config/properties.h config/settings.h config/units.h)
set(kafka_headers kafka_connector.h record_handler.h source_spec.h)
list(TRANSFORM kafka_headers PREPEND connectors/kafka/base/)

# What only weir's own code calls. A plugin reads values through `Settings` and hides them through
# `masked`, and the log's level is the host's to set.
set(withheld flag_name is_secret parse_assignment parse_duration parse_fraction parse_properties
  parse_rate parse_size set_level)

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
  foreach(name IN LISTS withheld)
    string(REGEX REPLACE "\n(//[^\n]*\n)*[^ /\n][^\n]* ${name}\\([^\n]*;[^\n]*" "" text "${text}")
    if(text MATCHES "[^a-z_]${name}\\(")
      message(FATAL_ERROR "${header}: ${name} is left out of the SDK, so declare it on one line "
                          "and call it from no public header")
    endif()
  endforeach()
  string(REGEX REPLACE "\n\n\n+" "\n\n" text "${text}")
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
