#include "framework/api/route.h"

namespace weir {

HttpError::~HttpError() = default;

}  // namespace weir
