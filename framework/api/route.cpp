#include "weir/route.h"

namespace weir {

HttpError::~HttpError() = default;

}  // namespace weir
