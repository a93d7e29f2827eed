#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/execution/execution.h"
#include "connectors/balancer/execution/removals.h"
#include "connectors/balancer/execution/throttle_policy.h"
#include "connectors/balancer/execution/throttle_values.h"
#include "connectors/balancer/execution/timing.h"
#include "connectors/balancer/execution/view.h"
#include "weir/clock.h"

namespace weir::balancer::executing {

// Brings the cluster's throttles to what the moves want, and back. It works from what it sees, not
// from what it has sent, so a lost request, a late one and another tool's clean-up are one case.
// A setting enters `held` before it is touched, and leaves once no late request can change it.
//
// A follower in follower.replication.throttled.replicas stops fetching whenever its broker is over
// the rate and its lag is above zero or, as after a leader change, unknown. It does so even in the
// ISR, where it holds the high watermark back for up to replica.lag.time.max.ms. So a replica
// leaves that list as soon as it is in sync, and the state topic is never listed.
class Throttles {
 public:
  struct Readiness {
    bool ready = true;
    std::string refusal;  // Kafka's, if it will not let weir throttle.
    std::string cause;    // Of a wait, where one is known.
  };
  struct Changes {
    std::vector<SettingChange> raise;
    std::vector<SettingChange> lift;
    std::vector<SettingChange> lift_in_sync;  // Of followers that are in the ISR.
    std::vector<SettingChange> adjust;        // From one of weir's rates to a computed one.
  };

  // `given_up` are brokers that have been waited for already.
  Throttles(HeldThrottles& held, std::string state_topic, const ExecutorTiming& timing, Instant now,
            Instant in_flight_until, const BrokerList& given_up);

  // Each decision calls begin(), then want() for each step that copies, then reconcile().
  void begin(const View& view, const ThrottlePolicy& policy, Instant now);
  Readiness want(const PartitionName& name, const BrokerList& from, const MoveStep& step);
  [[nodiscard]] Changes reconcile(const std::function<bool(BrokerId)>& has_more_moves);

  [[nodiscard]] bool applies(const PartitionName& name, const MoveStep& step) const {
    return step.to.empty() || name.topic != state_topic_;
  }

  // Gives up those that are wanted now, as they stand. False while one of them may yet change.
  [[nodiscard]] bool leave_wanted(LostThrottles& left);

  void on_reply(const SettingChange& change, const Reply& reply, Instant now);

  // Of throttles that someone removed from a running move: what happened, and why nothing may
  // start. Both are empty once the removals have stopped.
  [[nodiscard]] std::string removal() const;
  [[nodiscard]] std::string hold() const;
  [[nodiscard]] bool removal_recurs() const { return removals_.recurs(); }

  // Keeps one leader listed during a hold, or the removals would seem to end with the last move.
  void watch_for_removal();

  [[nodiscard]] BrokerList given_up() const;
  [[nodiscard]] bool settled() const;                     // Nothing is left but on those brokers.
  [[nodiscard]] std::vector<std::string> causes() const;  // Why something is.
  [[nodiscard]] bool list_refused() const;
  [[nodiscard]] Instant in_flight_until() const { return in_flight_until_; }
  void for_each_in_flight(const std::function<void(Instant&)>& change);

 private:
  using RateKey = std::pair<BrokerId, std::string_view>;
  using ListKey = std::pair<std::string, std::string_view>;

  // The last request about a rate, or about an item of a list.
  struct LastRequest {
    Instant at;
    bool lifting = false;
    bool answered = false;  // Accepted or refused, so it is not sent again.
    bool accepted = false;
    bool inherited = false;  // From the executor before.
  };
  struct SettingState {
    Instant in_flight_until;
    Reply last_reply{Reply::Kind::kDone};
    std::optional<Instant> failing_since;
    LastRequest request;
    std::string value;                         // Of a rate, as last sent.
    std::map<std::string, LastRequest> items;  // Of a list.
  };

  // `in_use` says that the setting was in place when a move began to rely on it.
  void want_rate(const RateKey& key, bool in_use, Readiness& readiness);
  void want_item(const ListKey& key, std::string item, bool in_use, Readiness& readiness);
  [[nodiscard]] std::string wanted_rate(const RateKey& key) const;
  [[nodiscard]] bool is_own(const RateKey& key, const std::optional<std::string>& value) const;
  [[nodiscard]] bool is_in_sync(const std::string& topic, ListedReplica replica) const;
  [[nodiscard]] const LastRequest* last_request(const ListKey& key, const std::string& item) const;
  [[nodiscard]] bool was_just_listed(const ListKey& key, const std::string& item) const;
  [[nodiscard]] bool should_show(const LastRequest& request) const;
  void check_ready(const SettingState& setting, const LastRequest& request,
                   Readiness& readiness) const;
  [[nodiscard]] bool due(const LastRequest& request, bool lifting) const;
  [[nodiscard]] bool propagated(const SettingState& setting, const LastRequest& request) const;
  [[nodiscard]] const std::set<std::string_view>& items_seen(const ListKey& key,
                                                             const OwnSettings& own);

  // Each returns whether weir has finished with the setting.
  bool reconcile_rate(const RateKey& key, bool wanted, Changes& changes);
  bool reconcile_list(const ListKey& key, Changes& changes);
  void append_wanted(const ListKey& key, const OwnSettings& own, Changes& changes);
  bool lift_unwanted(const ListKey& key, const OwnSettings& own, Changes& changes);

  HeldThrottles& held_;
  const std::string state_topic_;
  const ExecutorTiming& timing_;
  Instant in_flight_until_;
  std::map<RateKey, SettingState> rates_;
  std::map<ListKey, SettingState> lists_;
  Removals removals_;
  std::optional<std::pair<ListKey, std::string>> last_removed_;

  // Of this decision.
  const View* view_ = nullptr;
  const ThrottlePolicy* policy_ = nullptr;
  Instant now_;
  std::set<RateKey> wanted_rates_;
  std::map<ListKey, std::set<std::string>> wanted_items_;
  std::map<ListKey, std::set<std::string_view>> items_seen_;
};

}  // namespace weir::balancer::executing
