#include "connectors/balancer/model/plan.h"
