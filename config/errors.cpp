#include "weir/errors.h"

namespace weir {

// Defined here so that host and plugins share one type, and `catch` works across dlopen.
InputError::~InputError() = default;
RetriableError::~RetriableError() = default;

}  // namespace weir
