#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/properties.h"
#include "framework/api/datastream.h"
#include "framework/api/record.h"

namespace weir {

struct TopicSpec {
  std::string name;
  std::int32_t partitions = 1;
  Properties configs;
};

// An ordered run of records, such as one source partition's. The caller numbers its lanes.
enum class Lane : std::uint64_t {};

struct SendFailure {
  std::int64_t offset = -1;  // Of the record at fault, where one is.
  std::string cause;
  bool retriable = false;
};

struct LaneProgress {
  Lane lane{};
  std::optional<std::int64_t> acknowledged;  // The last offset of the unbroken delivered run.
  std::int64_t records = 0;                  // Delivered since the last report.
  std::int64_t bytes = 0;
  std::optional<SendFailure> failure;  // The lane is closed: send again in a new one.
};

// Delivers one task's records in order within each lane. Used from the task's thread alone.
class Sender {
 public:
  virtual ~Sender() = default;

  // Each record names its destination topic and partition, and carries its source offset.
  virtual void send(Lane lane, std::span<const Record> records) = 0;

  // What has changed since the last call. Does not block.
  [[nodiscard]] virtual std::vector<LaneProgress> progress() = 0;
};

// A way to a kind of destination. Safe from any thread.
class Transport {
 public:
  virtual ~Transport() = default;

  // Checks the destination, or fills in a default one. Throws InputError.
  virtual void complete_destination(Datastream& stream) = 0;

  // Creates the topic at the stream's destination if it is missing; returns its partition count.
  virtual std::int32_t ensure_topic(const Datastream& stream, const TopicSpec& topic) = 0;

  // `wake` is called from any thread when progress() has news.
  [[nodiscard]] virtual std::unique_ptr<Sender> open(const Datastream& stream,
                                                     std::function<void()> wake) = 0;
};

}  // namespace weir
