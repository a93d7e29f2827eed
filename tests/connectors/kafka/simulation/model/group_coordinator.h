#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/connectors/kafka/simulation/model/checker.h"
#include "tests/connectors/kafka/simulation/model/exchange.h"

namespace weir::kafka::simulation {

// Kafka's coordinator of one group of the classic protocol, with its offsets for one topic.
class GroupCoordinator {
 public:
  GroupCoordinator(World& world, Checker& checker) : world_(world), checker_(checker) {}

  // `error` is the broker's own, if it does not coordinate the group now.
  void handle(const ExchangePtr& exchange, Error error);

  // Another broker takes over, and knows only what was written to the offsets topic.
  void reload();

 private:
  enum class State { kEmpty, kPreparingRebalance, kCompletingRebalance, kStable };

  struct Member {
    std::string client_id;
    std::string subscription;
    std::string assignment;
    Millis session_timeout{};
    Instant heard_at;
    ExchangePtr join;  // While it waits for the answer, as is the next.
    ExchangePtr sync;
  };

  struct Group {
    State state = State::kEmpty;
    std::int32_t generation = 0;
    std::string leader;
    std::map<std::string, Member> members;
  };

  struct Commit {
    std::int64_t offset = -1;
    std::string metadata;
  };

  void join(const ExchangePtr& exchange, Error error);
  void sync(const ExchangePtr& exchange, Error error);
  void heartbeat(Exchange& exchange, Error error);
  void leave(Exchange& exchange, Error error);
  void describe(Exchange& exchange, Error error) const;
  void commit(Exchange& exchange, Error error);
  void fetch_offsets(Exchange& exchange, Error error);

  // Reads the group, the generation and the member's id, and judges them.
  [[nodiscard]] Error identify(wire::Reader& in, Error error, std::string& id);
  void answer_join(Exchange& exchange, Error error, const std::string& id) const;
  void answer_sync(Member& member, Error error);
  void prepare_rebalance();
  void complete_join_if_ready();
  void remove(const std::string& id);
  void watch_session(const std::string& id, Instant time);

  World& world_;
  Checker& checker_;
  Group group_;
  Group stored_;
  std::set<std::string> pending_;  // They have been given an id, and have yet to join with it.
  std::set<std::string> watched_;
  std::map<std::int32_t, Commit> offsets_;
  std::string assignor_;
  Millis rebalance_timeout_{};
  int rebalances_ = 0;
};

}  // namespace weir::kafka::simulation
