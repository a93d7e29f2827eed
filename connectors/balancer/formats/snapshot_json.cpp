#include "connectors/balancer/formats/snapshot_json.h"
