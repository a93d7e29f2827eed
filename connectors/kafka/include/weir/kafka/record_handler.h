#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weir/clock.h"
#include "weir/datastream.h"
#include "weir/record.h"

namespace weir::kafka {

// Takes records for the stream's destination. The base commits a source offset only once all that
// was sent for it and before it is acknowledged.
class Outlet {
 public:
  virtual ~Outlet() = default;

  // Each record names its destination topic and partition, and keeps its source offset.
  virtual void send(std::span<const Record> records) = 0;

  // The source record at `offset` cannot be sent as things stand. Send nothing after it: its
  // partition is held there, and it comes again later.
  virtual void refuse(std::int64_t offset, std::string cause) = 0;
};

// What a handler adds to its task's status. Derive from it to serve queries of your own.
struct HandlerStatus {
  virtual ~HandlerStatus() = default;
  bool healthy = true;
  std::string last_error;
};

struct SourceProgress {
  // Every partition has been read to where it ended when the task started.
  bool caught_up = false;
};

struct SourceTopic {
  std::string name;
  std::string id;  // Empty where the cluster has none.
  std::int32_t partitions = 0;
  bool operator==(const SourceTopic&) const = default;
};

// How far the destination can take a source topic's records.
struct Readiness {
  std::int32_t partitions = std::numeric_limits<std::int32_t>::max();  // The rest wait.
  std::string
      problem;  // It makes the task unhealthy. Empty while the destination is being prepared.

  std::string left_out;  // Why the topic is not to be read at all. It leaves the task healthy.

  // Where the records go. Offsets that were committed for another cluster are not trusted.
  std::string cluster_id;
  std::string topic_id;
  std::string topic;
  std::int64_t as_of_ms = std::numeric_limits<std::int64_t>::max();  // When these were looked up.

  // The source's delete.retention.ms, if it is compacted. A reader that falls further behind may
  // miss tombstones.
  std::optional<Millis> tombstone_life;

  // Committed with the offsets, so that another datastream can tell whether it would close a loop.
  std::optional<bool> marks_origin;
  std::vector<std::string> onward_topic_ids;  // Where others copy the destination topic to.
  bool in_loop = false;                       // The topic waits because it is in one, or may be.

  // By partition: records before these offsets may have been copied here from the destination.
  std::map<std::int32_t, std::int64_t> returned_ends;

  std::string note;  // What a person should know of the topic. It leaves the task healthy.
};

// What a connector on the Kafka base does with records. Called on the task's thread alone.
class RecordHandler {
 public:
  virtual ~RecordHandler() = default;

  // The next records of one source partition. After a failed send some of them come again.
  virtual void handle(std::span<const Record> records, Outlet& outlet) = 0;

  // Asked often, and after each wake, so it must not block. `copied_to` is the Readiness::topic_id
  // under which the topic has been read before, if it has.
  [[nodiscard]] virtual Readiness readiness(const SourceTopic& /*topic*/,
                                            const std::optional<std::string>& /*copied_to*/) {
    return {};
  }

  // After each poll, and at least once a second.
  virtual void tick(Instant /*now*/, const SourceProgress& /*progress*/) {}

  // Read after each tick, so it should be cheap.
  [[nodiscard]] virtual std::shared_ptr<const HandlerStatus> status() const { return nullptr; }
};

}  // namespace weir::kafka
