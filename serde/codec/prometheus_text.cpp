#include "framework/api/serde.h"
