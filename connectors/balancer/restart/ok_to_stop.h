#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/snapshot.h"

// Whether brokers and controllers can be stopped together while every partition takes acks=all
// writes and the controllers keep their majority.
namespace weir::balancer {

struct Controllers {
  enum class Kind { kUnknown, kKRaft, kZooKeeper };
  Kind kind = Kind::kUnknown;
  std::string why_unknown;  // A sentence.
  std::optional<BrokerId> active;
  std::int32_t epoch = 0;  // These three are KRaft's. A voter need not be a broker.
  BrokerSet voters;
  BrokerSet caught_up;
};

struct StopFacts {
  // Normalized, with ISRs. A live broker without log directories did not answer, so it may be dead
  // while Kafka has yet to notice.
  Snapshot snapshot;
  Controllers controllers;
  std::string why_incomplete;  // A sentence, if the snapshot lacks what every answer needs.
};

enum class StopAnswer { kYes, kNo, kUnknown };

enum class BlockerKind {
  kOffline,      // Partitions would have no replica in sync.
  kUnderMinIsr,  // They would refuse acks=all writes, or do so now and need the broker to recover.
  kQuorum,       // The controllers would lose their majority.
  kNeverSafe,    // Partitions or controllers are too few to spare any one, however healthy.
};

// As the JSON has them: "yes", "under-min-isr".
[[nodiscard]] std::string_view name_of(StopAnswer answer);
[[nodiscard]] std::string_view name_of(BlockerKind kind);

struct BlockedPartition {
  std::string topic;
  std::int32_t index = 0;
  BrokerList replicas;
  BrokerList isr;
  std::optional<std::int32_t> min_isr;
};

struct Blocker {
  static constexpr std::size_t kListed = 100;

  BlockerKind kind{};
  std::string why;                           // A sentence.
  std::int64_t count = 0;                    // Of partitions; 0 where it is about controllers.
  std::vector<BlockedPartition> partitions;  // The first kListed.
};

struct StopVerdict {
  BrokerSet brokers;
  StopAnswer answer = StopAnswer::kUnknown;  // No with a blocker, else unknown with an unknown.
  std::vector<Blocker> blockers;
  std::vector<Blocker> allowed;       // Those of kNeverSafe, where downtime is allowed.
  std::vector<std::string> unknowns;  // Sentences.
  BrokerSet down;                     // Those of `brokers` that are down already.
};

// It indexes the partitions once, so a judgement costs only as much as its brokers hold.
class StopJudge {
 public:
  explicit StopJudge(const StopFacts& facts);  // They must outlive it.

  // Throws InputError for an id that is neither a broker's nor a controller's.
  [[nodiscard]] StopVerdict judge(const BrokerSet& brokers, bool allow_downtime = false) const;

  // Every broker and controller, up or down.
  [[nodiscard]] BrokerSet nodes() const;

 private:
  struct Place {
    std::uint32_t topic;
    std::uint32_t partition;
    auto operator<=>(const Place&) const = default;
  };

  void judge_partitions(const BrokerSet& stopping, StopVerdict& verdict) const;
  void judge_controllers(StopVerdict& verdict) const;

  const StopFacts& facts_;
  std::map<BrokerId, std::vector<Place>> held_;
  BrokerSet silent_;
};

// The brokers of a rack, or of a site. Throws InputError if it has none.
[[nodiscard]] BrokerSet brokers_in_rack(const Snapshot& snapshot, std::string_view rack);

// Whether it has a blocker that no wait will lift.
[[nodiscard]] bool is_never_safe(const StopVerdict& verdict);

// "broker 1", "brokers 1, 2".
[[nodiscard]] std::string name_brokers(const BrokerSet& brokers);

// The blockers, each with a partition for an example, or else the unknowns. Empty for a yes.
[[nodiscard]] std::string reasons(const StopVerdict& verdict);

[[nodiscard]] std::string to_json(const StopVerdict& verdict);  // On one line, with no line break.
[[nodiscard]] std::string stop_report(const StopVerdict& verdict);

}  // namespace weir::balancer
