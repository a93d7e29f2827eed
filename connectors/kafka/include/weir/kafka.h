#pragma once

// The base of connectors that read Kafka. A plugin includes this header, and not its parts.

#include "weir/kafka/kafka_connector.h"
#include "weir/kafka/record_handler.h"
#include "weir/kafka/source_spec.h"
#include "weir/plugin.h"
