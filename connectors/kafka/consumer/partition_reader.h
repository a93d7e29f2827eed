#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "connectors/kafka/config/cluster.h"
#include "weir/record.h"
#include "weir/units.h"

namespace weir::kafka {

// Reads the committed records of one partition from its start, with no group and no commits: for
// the state topic and for reading plans back. One thread at a time, except for wake().
class PartitionReader {
 public:
  using Sink = std::function<void(const Record&)>;

  // `overrides` are client settings.
  PartitionReader(const Cluster& cluster, std::string topic, std::int32_t partition,
                  const Properties& overrides = {});
  ~PartitionReader();

  // Hands over what has arrived, waiting up to `timeout` for the first record or a wake().
  void poll(Millis timeout, const Sink& sink);
  void wake();

  // Reads at least to the partition's present end. Throws RetriableError, with the address and the
  // cause, after `timeout` without progress.
  void read_to_end(Millis timeout, const Sink& sink);

  // Before the first read, passes over the records older than this. Returns the present end.
  [[nodiscard]] std::int64_t skip_to(std::int64_t time_ms, Millis timeout);

  // One step of read_to_end(). False, and reads nothing, once it is at `end`.
  bool read_towards(std::int64_t end, Millis timeout, const Sink& sink);

  // From any thread: those three throw RetriableError from now on.
  void cancel();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::kafka
