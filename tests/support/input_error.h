#pragma once

#include <string>

#include "weir/errors.h"

namespace weir {

// The message of the InputError that `call` throws.
std::string error_of(const auto& call) {
  try {
    (void)call();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace weir
