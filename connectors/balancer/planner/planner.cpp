#include "connectors/balancer/planner/planner.h"
