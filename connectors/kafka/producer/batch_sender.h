#pragma once

#include "connectors/kafka/producer/acknowledged.h"
#include "connectors/kafka/records/batch.h"
#include "weir/kafka/metadata.h"
#include "weir/transport.h"

namespace weir::kafka {

// How the source stores some records.
struct SourceForm {
  Codec codec = Codec::kNone;
  const CompressedRecords* compressed =
      nullptr;  // The same keys, values, headers and timestamps, from offset 0.
};

// Where records of one lane have arrived, one after another.
struct Receipt {
  Lane lane{};
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  std::int64_t count = 0;
  std::int64_t source_from = 0;
  std::int64_t source_to = 0;  // The offset after the last.
  std::int32_t epoch = -1;     // They were written under this leader epoch or a later one.
};

// A destination partition has lost what it had acknowledged, from `end` on.
struct Truncation {
  TopicPartition partition;
  std::int64_t end = 0;
};

struct DestinationUpdate {
  std::vector<Receipt> receipts;
  std::vector<Truncation> truncations;
  std::map<TopicPartition, Acknowledged> confirmed;
};

// A Sender that keeps the source's compression, and notices what its destination loses.
class BatchSender : public Sender {
 public:
  // As send(), but a timestamp of 0 stays 0.
  virtual void send_copies(Lane lane, std::span<const Record> records, const SourceForm& form) = 0;

  // Nothing goes to another topic of this name, nor to these partitions until their leaders have
  // said whether they still have what an earlier sender wrote.
  virtual void expect(const std::string& topic, const std::string& topic_id,
                      const std::map<std::int32_t, Acknowledged>& earlier) = 0;
  virtual void forget_acknowledged() = 0;

  // Leaders are asked once a second under which epoch they wrote the records. This asks at once.
  virtual void confirm_now() = 0;
  [[nodiscard]] virtual bool is_confirmed() const = 0;

  // What progress() has found. A truncated partition is sent nothing before the next progress().
  [[nodiscard]] virtual DestinationUpdate take_update() = 0;
};

}  // namespace weir::kafka
