#pragma once

#include "connectors/kafka/mirror/kafka_transport.h"
#include "connectors/kafka/mirror/padding_plan.h"
#include "connectors/kafka/mirror/padding_writer.h"
#include "weir/kafka/record_handler.h"
#include "weir/kafka/source_spec.h"

namespace weir::kafka {

// For identical offsets: brings each partition of an empty destination topic to the offset at which
// its source's copy begins, by writing that many records and deleting them. All that it knows is in
// the map topic and the log, so any number of hosts may go on with it at any time. Calls block.
class OffsetPadder {
 public:
  struct Progress {
    std::int32_t ready = 0;  // Partitions.
    std::string problem;
    std::string note;
  };

  OffsetPadder(const SourceSpec& spec, Admin& source, KafkaDestination& destination,
               const Clock& clock);

  // Works until about `deadline`. Unless it `may_begin`, it only goes on with what has been begun.
  [[nodiscard]] Progress advance(const SourceTopic& source, const std::string& topic,
                                 const TopicState& state, bool may_begin, Instant deadline);

  void cancel() { writer_.cancel(); }

 private:
  struct Job;

  void begin(Job& job);
  [[nodiscard]] bool fill(Job& job);
  void finish(Job& job);
  [[nodiscard]] std::vector<StartFacts> read_source(const Job& job);

  const SourceSpec& spec_;
  Admin& source_;
  KafkaDestination& destination_;
  const Clock& clock_;
  PaddingWriter writer_;
  std::map<std::string, std::int32_t> ready_;  // By key.
};

}  // namespace weir::kafka
