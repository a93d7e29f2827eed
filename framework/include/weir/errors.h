#pragma once

#include <stdexcept>

namespace weir {

// A message names the thing, the cause and the fix. Any other exception is a failure at run time:
// exit status 1, HTTP 500, or a task that is restarted.

// The user's flags, settings, file or request are wrong: exit status 2, HTTP 400.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  ~InputError() override;
};

// The same call may succeed later, as when a broker is away: exit status 1, HTTP 503.
class RetriableError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  ~RetriableError() override;
};

}  // namespace weir
