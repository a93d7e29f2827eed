#include "connectors/kafka/client/connection_string.h"
