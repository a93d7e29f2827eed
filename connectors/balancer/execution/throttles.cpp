#include "connectors/balancer/execution/throttles.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "connectors/balancer/execution/throttle_values.h"

namespace weir::balancer::executing {
namespace {

using Op = SettingChange::Op;

// Kafka before 3.3.2 stores ",0:1" for an append to no list, and throttles nothing by it.
bool is_unusable(const OwnSettings& own, std::string_view key) {
  const auto list = own.find(key);
  return list != own.end() && list->second.starts_with(',');
}

SettingChange back_to(const std::optional<std::string>& earlier, SettingChange change) {
  change.op = earlier ? Op::kSet : Op::kDelete;
  change.value = earlier.value_or("");
  return change;
}

}  // namespace

Throttles::Throttles(HeldThrottles& held, std::string state_topic, const ExecutorTiming& timing,
                     Instant now, Instant in_flight_until, const BrokerList& given_up)
    : held_(held),
      state_topic_(std::move(state_topic)),
      timing_(timing),
      in_flight_until_(in_flight_until),
      removals_(timing),
      now_(now) {
  const LastRequest inherited{.at = now, .inherited = true};
  for (const auto& [key, rate] : held.rates) {
    SettingState& setting =
        rates_[key] = {.in_flight_until = in_flight_until, .request = inherited};
    if (holds(given_up, key.first)) setting.failing_since = now - timing.restore_timeout;
  }
  for (const auto& [key, list] : held.lists) {
    SettingState& setting = lists_[key] = {.in_flight_until = in_flight_until, .request = {now}};
    for (const std::string& item : list.added) setting.items[item] = inherited;
  }
}

void Throttles::begin(const View& view, const ThrottlePolicy& policy, Instant now) {
  view_ = &view;
  policy_ = &policy;
  now_ = now;
  wanted_rates_.clear();
  wanted_items_.clear();
  items_seen_.clear();
}

// Any replica may become the leader, so each is throttled as one.
Throttles::Readiness Throttles::want(const PartitionName& name, const BrokerList& from,
                                     const MoveStep& step) {
  Readiness readiness;
  if (!step.broker) return readiness;
  if (!step.dir.empty()) want_rate({*step.broker, kLogDirRate}, step.sent, readiness);
  if (step.to.empty() || name.topic == state_topic_) return readiness;
  const auto item_of = [&](BrokerId id) { return fmt::format("{}:{}", name.index, id); };
  const auto want_rates = [&](BrokerId id) {
    if (!view_->alive(id)) return;
    want_rate({id, kLeaderRate}, step.sent, readiness);
    want_rate({id, kFollowerRate}, step.sent, readiness);
  };
  for (const BrokerId id : from) {
    want_item({name.topic, kLeaderReplicas}, item_of(id), step.sent, readiness);
    want_rates(id);
  }
  const ListKey followers{name.topic, kFollowerReplicas};
  std::string arrival = item_of(*step.broker);
  // A broker may still show the ISR from before a step that dropped this replica.
  const bool caught_up = step.sent && is_in_sync(name.topic, {name.index, *step.broker}) &&
                         !was_just_listed(followers, arrival);
  if (!caught_up) want_item(followers, std::move(arrival), step.sent, readiness);
  want_rates(*step.broker);
  return readiness;
}

std::string Throttles::wanted_rate(const RateKey& key) const {
  const bool sends = key.second == kLeaderRate;
  return policy_->setting({key.first, sends ? CopyDirection::kSend : CopyDirection::kReceive});
}

bool Throttles::is_own(const RateKey& key, const std::optional<std::string>& value) const {
  const auto held = held_.rates.find(key);
  if (!value || held == held_.rates.end() || held->second.written.empty()) return false;
  return held->second.written.contains(*value) || is_computed_rate(*value);
}

bool Throttles::is_in_sync(const std::string& topic, ListedReplica replica) const {
  const Partition* partition = view_->observation.snapshot.find_partition(topic, replica.partition);
  return partition != nullptr && in_sync(*partition, replica.broker);
}

const Throttles::LastRequest* Throttles::last_request(const ListKey& key,
                                                      const std::string& item) const {
  const auto list = lists_.find(key);
  if (list == lists_.end()) return nullptr;
  const auto found = list->second.items.find(item);
  return found == list->second.items.end() ? nullptr : &found->second;
}

bool Throttles::was_just_listed(const ListKey& key, const std::string& item) const {
  const LastRequest* request = last_request(key, item);
  return request != nullptr && !due(*request, false);
}

// A setting that shows is not to be trusted while a request to lift it may be on its way.
void Throttles::check_ready(const SettingState& setting, const LastRequest& request,
                            Readiness& readiness) const {
  if (request.lifting || now_ < setting.in_flight_until) readiness.ready = false;
  // Nor just after a failure to set it again, as its lifting may not show yet.
  if (!request.accepted && now_ < request.at + timing_.propagation) readiness.ready = false;
  if (setting.last_reply.kind == Reply::Kind::kDone) return;
  readiness.cause = "its throttle cannot be set: " + setting.last_reply.cause;
  if (setting.last_reply.kind == Reply::Kind::kRefused) readiness.refusal = readiness.cause;
}

bool Throttles::should_show(const LastRequest& request) const {
  return !request.lifting && (request.accepted || request.inherited) && due(request, false);
}

void Throttles::want_rate(const RateKey& key, bool in_use, Readiness& readiness) {
  wanted_rates_.insert(key);
  const OwnSettings* own = settings_of(view_->observation.broker_throttles, key.first);
  if (own == nullptr) {
    readiness.cause = fmt::format("broker {} does not show its settings", key.first);
  }
  // A computed rate may change every few seconds, and no move waits for the latest.
  const std::optional<std::string> value =
      own == nullptr ? std::nullopt : value_of(*own, key.second);
  const std::string rate = wanted_rate(key);
  const bool recent = is_own(key, value) && is_computed_rate(*value) && is_computed_rate(rate) &&
                      value != held_.rates.at(key).earlier;
  if (value != rate && !recent) readiness.ready = false;
  if (const auto known = rates_.find(key); known != rates_.end()) {
    check_ready(known->second, known->second.request, readiness);
    if (in_use && own != nullptr && !own->contains(key.second) &&
        should_show(known->second.request)) {
      removals_.note(fmt::format("{} of broker {}", key.second, key.first), now_);
    }
  }
}

const std::set<std::string_view>& Throttles::items_seen(const ListKey& key,
                                                        const OwnSettings& own) {
  const auto [seen, is_new] = items_seen_.try_emplace(key);
  if (const auto value = own.find(key.second); is_new && value != own.end()) {
    seen->second = items_of(value->second);
  }
  return seen->second;
}

void Throttles::want_item(const ListKey& key, std::string item, bool in_use, Readiness& readiness) {
  const OwnSettings* own = settings_of(view_->observation.topic_throttles, key.first);
  if (own == nullptr) {
    readiness.ready = false;
    readiness.cause = "its topic's settings cannot be read; that needs the ACL DescribeConfigs";
  } else if (const auto& seen = items_seen(key, *own); !seen.contains(kEveryReplica)) {
    if (!seen.contains(item) || is_unusable(*own, key.second)) readiness.ready = false;
    const LastRequest* request = last_request(key, item);
    if (const auto known = lists_.find(key); known != lists_.end()) {
      check_ready(known->second, request == nullptr ? LastRequest{} : *request, readiness);
    }
    // weir itself may have taken out a follower that has since left the ISR again.
    const bool of_leader = key.second == kLeaderReplicas;
    if (in_use && !seen.contains(item) &&
        (request == nullptr ? of_leader : should_show(*request))) {
      removals_.note(fmt::format("{} of topic {}", key.second, key.first), now_);
      if (of_leader) last_removed_ = {key, item};
    }
  }
  wanted_items_[key].insert(std::move(item));
}

std::string Throttles::removal() const {
  if (!removals_.hold(now_)) return {};
  return fmt::format("someone removed {} during a move, and weir puts it back", removals_.last());
}

std::string Throttles::hold() const {
  if (!removals_.hold(now_)) return {};
  return fmt::format(
      "no move begins while someone keeps removing {}; if that is Strimzi's topic operator, pause "
      "its reconciliation of the plan's topics",
      removals_.last());
}

void Throttles::watch_for_removal() {
  if (!removals_.hold(now_)) last_removed_.reset();
  if (!last_removed_ || !held_.lists.contains(last_removed_->first)) return;
  const auto [key, item] = *last_removed_;
  Readiness unused;
  want_item(key, item, true, unused);
}

bool Throttles::due(const LastRequest& request, bool lifting) const {
  return request.lifting != lifting || now_ >= request.at + timing_.propagation;
}

bool Throttles::propagated(const SettingState& setting, const LastRequest& request) const {
  return now_ >= request.at + timing_.propagation && now_ >= setting.in_flight_until;
}

Throttles::Changes Throttles::reconcile(const std::function<bool(BrokerId)>& has_more_moves) {
  Changes changes;
  std::set<RateKey> rate_keys = wanted_rates_;
  for (const auto& [key, rate] : held_.rates) rate_keys.insert(key);
  for (const RateKey& key : rate_keys) {
    const bool wanted = wanted_rates_.contains(key) || has_more_moves(key.first);
    if (!reconcile_rate(key, wanted, changes)) continue;
    held_.rates.erase(key);
    rates_.erase(key);
  }
  for (const auto& [key, list] : held_.lists) wanted_items_.try_emplace(key);
  for (const auto& [key, items] : wanted_items_) {
    if (!reconcile_list(key, changes)) continue;
    held_.lists.erase(key);
    lists_.erase(key);
  }
  return changes;
}

bool Throttles::leave_wanted(LostThrottles& left) {
  if (now_ < in_flight_until_) return false;
  const auto value_now = [&](const RateKey& key) {
    const OwnSettings* own = settings_of(view_->observation.broker_throttles, key.first);
    return own == nullptr ? std::nullopt : value_of(*own, key.second);
  };
  for (const RateKey& key : wanted_rates_) {
    if (!held_.rates.contains(key)) continue;
    const SettingState& setting = rates_.at(key);
    if (!propagated(setting, setting.request)) return false;
  }
  for (const auto& [key, items] : wanted_items_) {
    if (!held_.lists.contains(key)) continue;
    const SettingState& setting = lists_.at(key);
    if (!propagated(setting, setting.request)) return false;
  }
  // A broker that is down keeps its rate too, for the copy that goes on when it is back.
  std::erase_if(held_.rates, [&](const auto& entry) {
    const auto& [key, held] = entry;
    if (!wanted_rates_.contains(key) && view_->alive(key.first)) return false;
    if (!left.rates.contains(key) && held.earlier) left.earlier_rates[key] = *held.earlier;
    left.rates[key] = value_now(key).value_or(wanted_rate(key));
    rates_.erase(key);
    return true;
  });
  for (const auto& [key, items] : wanted_items_) {
    const auto held = held_.lists.find(key);
    if (held == held_.lists.end()) continue;
    for (const std::string& item : items) {
      if (held->second.added.erase(item) > 0) left.items[key].insert(item);
      lists_.at(key).items.erase(item);
    }
  }
  wanted_rates_.clear();
  wanted_items_.clear();
  return true;
}

bool Throttles::reconcile_rate(const RateKey& key, bool wanted, Changes& changes) {
  const OwnSettings* own = settings_of(view_->observation.broker_throttles, key.first);
  if (own == nullptr && !held_.rates.contains(key)) return true;
  SettingState& setting = rates_[key];
  const bool failing = own == nullptr || setting.last_reply.kind != Reply::Kind::kDone;
  setting.failing_since = failing ? setting.failing_since.value_or(now_) : std::optional<Instant>();
  if (own == nullptr) return false;

  const std::optional<std::string> value = value_of(*own, key.second);
  HeldRate& held = held_.rates[key];
  const bool was_own = is_own(key, value);
  if (!was_own) held.earlier = value;
  const std::string rate = wanted_rate(key);
  const SettingChange change{.broker = key.first, .key = key.second, .value = rate};
  if (wanted) {
    if (value == rate && !setting.request.lifting) {
      setting.last_reply = {Reply::Kind::kDone};
    } else if (setting.value != rate || due(setting.request, false)) {
      const bool computed = is_computed_rate(rate);
      // The first computed rate stands for all.
      if (!computed || std::ranges::none_of(held.written, is_computed_rate)) {
        held.written.insert(rate);
      }
      const bool adjusts = computed && was_own && value != held.earlier && !setting.request.lifting;
      setting.value = rate;
      setting.request = {now_};
      (adjusts ? changes.adjust : changes.raise).push_back(change);
    }
    return false;
  }
  // A broker may show the earlier value only because weir's has not reached it yet.
  const bool lifted = held.written.empty() || (setting.request.lifting && setting.request.answered);
  if (value == held.earlier && lifted) return propagated(setting, setting.request);
  if (due(setting.request, true)) {
    setting.request = {now_, true};
    changes.lift.push_back(back_to(held.earlier, change));
  }
  return false;
}

bool Throttles::reconcile_list(const ListKey& key, Changes& changes) {
  const bool exists = view_->observation.snapshot.find_topic(key.first) != nullptr;
  if (const auto held = held_.lists.find(key); held != held_.lists.end()) {
    SettingState& setting = lists_[key];
    if (!exists) {
      setting.failing_since = setting.failing_since.value_or(now_);
      return now_ >= *setting.failing_since + timing_.confirmation &&
             propagated(setting, setting.request);
    }
    setting.failing_since.reset();
    // Requests go by name, so one of weir's may have reached a new topic of the old name.
    const std::string_view id = view_->topic_id(key.first);
    if (held->second.topic_id != id) {
      held->second.topic_id = id;
      held->second.earlier.reset();
    }
  }
  const OwnSettings* own = settings_of(view_->observation.topic_throttles, key.first);
  if (own == nullptr || !exists) return false;
  if (const auto held = held_.lists.find(key); held != held_.lists.end()) {
    if (!own->contains(key.second)) held->second.earlier.reset();  // Someone has deleted it.
  }
  append_wanted(key, *own, changes);
  return !held_.lists.contains(key) || lift_unwanted(key, *own, changes);
}

void Throttles::append_wanted(const ListKey& key, const OwnSettings& own, Changes& changes) {
  const auto& seen = items_seen(key, own);
  if (seen.contains(kEveryReplica)) return;
  SettingState& setting = lists_[key];
  const bool usable = !is_unusable(own, key.second);
  std::vector<std::string_view> missing;
  for (const std::string& item : wanted_items_[key]) {
    const auto request = setting.items.find(item);
    const bool requested = request != setting.items.end();
    if (usable && seen.contains(item) && !(requested && request->second.lifting)) continue;
    if (requested && !due(request->second, false)) continue;
    missing.push_back(item);
    setting.items[item] = {now_};
  }
  if (missing.empty()) return;
  const auto [held, is_new] = held_.lists.try_emplace(key);
  if (is_new) held->second = {std::string(view_->topic_id(key.first)), value_of(own, key.second)};
  for (const std::string_view item : missing) held->second.added.emplace(item);
  setting.request = {now_};
  changes.raise.push_back({.topic = key.first,
                           .key = key.second,
                           .op = Op::kAppend,
                           .value = fmt::to_string(fmt::join(missing, ","))});
}

bool Throttles::lift_unwanted(const ListKey& key, const OwnSettings& own, Changes& changes) {
  HeldList& held = held_.lists.at(key);
  SettingState& setting = lists_[key];
  const auto& wanted = wanted_items_[key];
  const auto& seen = items_seen(key, own);
  const bool everything = seen.contains(kEveryReplica);
  std::vector<std::string_view> spare;
  std::erase_if(setting.items, [&](const auto& known) {
    const auto& [item, request] = known;
    if (wanted.contains(item)) return false;
    if (!seen.contains(item) && (everything || (request.lifting && request.answered))) {
      return propagated(setting, request) && held.added.erase(item) > 0;
    }
    if (due(request, true)) spare.push_back(item);
    return false;
  });
  // Listed followers in the ISR go first, in a request of their own. That is sent before the
  // journal is written, when this executor may not know that the list has been restored.
  std::vector<std::string_view> urgent;
  std::ranges::copy_if(spare, std::back_inserter(urgent), [&](std::string_view item) {
    const std::optional<ListedReplica> replica = parse_item(item);
    return key.second == kFollowerReplicas && seen.contains(item) && replica &&
           is_in_sync(key.first, *replica);
  });
  const bool all_go = wanted.empty() && (urgent.empty() || urgent == spare);
  if (!urgent.empty()) spare = urgent;
  for (const std::string_view item : spare) setting.items[std::string(item)] = {now_, true};

  std::set<std::string_view> others = seen;
  for (const std::string& item : held.added) others.erase(item);
  const std::optional<std::string> value = value_of(own, key.second);
  const std::string earlier = held.earlier.value_or("");
  const bool as_before = others == items_of(earlier);
  // Subtracting leaves an empty text where there was no setting, and may change the spacing.
  std::optional<std::string> exact = value;
  if (as_before || others.empty()) exact = as_before ? held.earlier : std::nullopt;

  SettingChange change{.topic = key.first, .key = key.second, .op = Op::kSubtract};
  const bool last = wanted.empty() && held.added.empty();
  if (!spare.empty()) {
    change.value = fmt::to_string(fmt::join(spare, ","));
    (urgent.empty() ? changes.lift : changes.lift_in_sync)
        .push_back(all_go && !exact ? back_to(exact, change) : change);
  } else if (last && value != exact && propagated(setting, setting.request)) {
    changes.lift.push_back(back_to(exact, change));
  } else {
    return last && value == exact && propagated(setting, setting.request);
  }
  setting.request = {now_, true};
  return false;
}

void Throttles::on_reply(const SettingChange& change, const Reply& reply, Instant now) {
  SettingState& setting =
      change.broker ? rates_[{*change.broker, change.key}] : lists_[{change.topic, change.key}];
  setting.last_reply = reply;
  if (reply.kind == Reply::Kind::kUnknown)
    in_flight_until_ = setting.in_flight_until = now + timing_.in_flight;
  const bool lifting = change.broker ? setting.request.lifting : change.op != Op::kAppend;
  const auto answer = [&](LastRequest& request) {
    if (request.at != now_ || request.lifting != lifting || request.answered) return;
    request.at = now;
    request.accepted = reply.kind == Reply::Kind::kDone;
    request.answered = reply.kind == Reply::Kind::kDone || reply.kind == Reply::Kind::kRefused;
  };
  answer(setting.request);
  for (auto& [item, request] : setting.items) answer(request);
}

void Throttles::for_each_in_flight(const std::function<void(Instant&)>& change) {
  change(in_flight_until_);
  for (auto& [key, setting] : rates_) change(setting.in_flight_until);
  for (auto& [key, setting] : lists_) change(setting.in_flight_until);
}

BrokerList Throttles::given_up() const {
  BrokerList brokers;
  for (const auto& [key, setting] : rates_) {
    const bool overdue =
        setting.failing_since && now_ >= *setting.failing_since + timing_.restore_timeout;
    if (overdue && !holds(brokers, key.first)) brokers.push_back(key.first);
  }
  return brokers;
}

bool Throttles::settled() const {
  const BrokerList left = given_up();
  return held_.lists.empty() && std::ranges::all_of(held_.rates, [&](const auto& rate) {
           return holds(left, rate.first.first);
         });
}

bool Throttles::list_refused() const {
  return std::ranges::any_of(held_.lists, [&](const auto& list) {
    return lists_.at(list.first).last_reply.kind == Reply::Kind::kRefused;
  });
}

std::vector<std::string> Throttles::causes() const {
  std::vector<std::string> sentences;
  for (const auto& [key, list] : held_.lists) {
    const std::string& cause = lists_.at(key).last_reply.cause;
    sentences.push_back(fmt::format("{} of topic {} cannot be restored: {}", key.second, key.first,
                                    cause.empty() ? "it does not read back as written" : cause));
  }
  for (const auto& [key, rate] : held_.rates) {
    if (rates_.at(key).failing_since) continue;
    sentences.push_back(
        fmt::format("{} of broker {} does not read back as written", key.second, key.first));
  }
  return sentences;
}

}  // namespace weir::balancer::executing
