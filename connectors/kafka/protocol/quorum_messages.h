#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weir/units.h"

namespace weir::kafka {

struct QuorumVoter {
  std::int32_t id = 0;
  std::optional<Millis> behind;  // Since it last had all the leader's log. None if it never has.
  std::string host;              // Kafka 3.9 on.
};

// A cluster's controllers.
struct Quorum {
  enum class Kind { kUnknown, kKRaft, kZooKeeper };
  Kind kind = Kind::kUnknown;
  std::string error;  // Why it is unknown, as a sentence. It names a missing ACL.

  std::optional<std::int32_t> leader;  // The active controller; with ZooKeeper, a broker.
  std::int32_t epoch = 0;              // KRaft's. It rises with each election.
  std::vector<QuorumVoter> voters;     // KRaft's, by id.
};

namespace wire {

struct Request;
class Reader;
template <typename Value>
struct Result;

[[nodiscard]] Request describe_quorum();
[[nodiscard]] Result<Quorum> read_quorum(Reader& in);

}  // namespace wire
}  // namespace weir::kafka
