#include "config/confirm.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "config/text.h"
#include "weir/errors.h"

namespace weir {

bool confirm(std::string_view question) {
  std::fflush(stdout);
  if (isatty(STDIN_FILENO) == 0) {
    throw InputError(
        "nothing was changed, since there is no terminal to confirm on. To go ahead, add --yes.");
  }
  fmt::print(stderr, "\n{} [y/N] ", question);
  std::string answer;
  std::getline(std::cin, answer);
  answer = to_lower(trim(answer));
  return answer == "y" || answer == "yes";
}

}  // namespace weir
