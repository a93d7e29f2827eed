#include "framework/api/route.h"
