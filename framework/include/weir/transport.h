#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weir/datastream.h"
#include "weir/properties.h"
#include "weir/record.h"

namespace weir {

struct TopicSpec {
  std::string name;
  std::int32_t partitions = 1;
  Properties configs;
};

// A topic as the destination has it. An id is empty where the destination has none.
struct TopicState {
  std::int32_t partitions = 0;
  std::string cluster_id;
  std::string topic_id;
  Properties configs;  // Those that may be read.
};

[[nodiscard]] inline std::int64_t payload_size(const Record& record) {
  const auto size = [](const Bytes& bytes) { return bytes ? bytes->size() : 0; };
  std::size_t total = size(record.key) + size(record.value);
  for (const Header& header : record.headers) total += header.name.size() + size(header.value);
  return static_cast<std::int64_t>(total);
}

// An ordered run of records, such as one source partition's. The caller numbers its lanes.
enum class Lane : std::uint64_t {};

struct SendFailure {
  std::string cause;  // Empty if the lane only shared the fate of another.
  bool retriable = true;
};

struct LaneProgress {
  Lane lane{};
  std::int64_t records = 0;  // Delivered since the last report, with none missing before them.
  std::int64_t bytes = 0;    // Their payload_size().
  std::optional<std::int64_t> oldest_pending;  // The offset of the first record not delivered.
  std::optional<SendFailure> failure;          // The lane is closed: send again in a new one.
};

// Delivers one task's records in order within each lane. It takes whatever it is given, so the
// caller bounds what is in flight. Used from the task's thread alone.
class Sender {
 public:
  virtual ~Sender() = default;

  // Each record names its destination topic and partition, and carries its source offset.
  virtual void send(Lane lane, std::span<const Record> records) = 0;

  // What has changed since the last call. It does not wait for news.
  [[nodiscard]] virtual std::vector<LaneProgress> progress() = 0;

  // Ends the lane and its reports. What it holds may or may not arrive.
  virtual void close(Lane lane) = 0;

  // What is known of why deliveries take long.
  [[nodiscard]] virtual std::string trouble() const = 0;
};

// A session with one stream's destination. One thread at a time, except for cancel().
class Destination {
 public:
  virtual ~Destination() = default;

  [[nodiscard]] virtual std::string cluster_id() = 0;

  // Those of these topics that exist, by name.
  [[nodiscard]] virtual std::map<std::string, TopicState> find(
      const std::vector<std::string>& topics) = 0;

  virtual void create(const TopicSpec& topic) = 0;  // Does nothing if it exists.
  virtual void grow(const std::string& topic, std::int32_t partitions) = 0;

  // Makes the running call and all later ones throw at once.
  virtual void cancel() = 0;
};

// A way to a kind of destination. Safe from any thread.
class Transport {
 public:
  virtual ~Transport() = default;

  // Checks the destination, or fills in a default one. Throws InputError.
  virtual void complete_destination(Datastream& stream) = 0;

  // Creates the topic at the stream's destination if it is missing; returns its partition count.
  std::int32_t ensure_topic(const Datastream& stream, const TopicSpec& topic) {
    const std::unique_ptr<Destination> session = destination(stream);
    const auto found = session->find({topic.name});
    if (!found.empty()) return found.begin()->second.partitions;
    session->create(topic);
    return topic.partitions;
  }

  // Connects on first use.
  [[nodiscard]] virtual std::unique_ptr<Destination> destination(const Datastream& stream) = 0;

  // `wake` is called from any thread when progress() has news.
  [[nodiscard]] virtual std::unique_ptr<Sender> open(const Datastream& stream,
                                                     std::function<void()> wake) = 0;
};

}  // namespace weir
