#include "connectors/balancer/model/snapshot.h"
