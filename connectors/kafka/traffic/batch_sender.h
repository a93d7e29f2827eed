#pragma once

#include "connectors/kafka/records/batch.h"
#include "framework/api/transport.h"

namespace weir::kafka {

// A Sender that can spare compressing records that Kafka has compressed already.
class BatchSender : public Sender {
 public:
  // As send(), but a timestamp of 0 stays 0. `packed`, unless it is null, has the same keys,
  // values, headers and timestamps, at offsets from 0.
  virtual void send_copies(Lane lane, std::span<const Record> records, const Packed* packed) = 0;
};

}  // namespace weir::kafka
