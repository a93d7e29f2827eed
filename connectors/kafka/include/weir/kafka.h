#pragma once

// The base of connectors that read Kafka, and an admin client. A plugin includes this header, and
// not its parts.

#include "weir/kafka/admin_client.h"
#include "weir/kafka/kafka_connector.h"
#include "weir/kafka/metadata.h"
#include "weir/kafka/record_handler.h"
#include "weir/kafka/source_spec.h"
#include "weir/plugin.h"
