#include "framework/api/plugin.h"
