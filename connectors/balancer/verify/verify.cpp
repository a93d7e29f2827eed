#include "connectors/balancer/verify/verify.h"
