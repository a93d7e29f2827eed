#include "connectors/balancer/formats/input/input.h"
