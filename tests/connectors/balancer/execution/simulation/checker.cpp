#include "tests/connectors/balancer/execution/simulation/checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::balancer::simulation {
namespace {

constexpr Millis kTimeToNotice{5'000};   // A lagging broker, between two full scans.
constexpr Millis kTimeToRepair{15'000};  // A throttle, once nothing more goes wrong.

void require(bool fact, const PartitionName& name, std::string_view rule) {
  if (!fact) throw RuleBroken(fmt::format("{}-{}: {}", name.topic, name.index, rule));
}

BrokerList only_in(const BrokerList& one, const BrokerList& other) {
  BrokerList brokers;
  std::ranges::copy_if(one, std::back_inserter(brokers), [&](auto id) { return !has(other, id); });
  return brokers;
}

bool moved_by_weir(const SimPartition& partition) {
  return partition.moving() && partition.mover == Actor::kWeir;
}

std::string show(const OwnSettings& settings) {
  std::string text;
  for (const auto& [key, value] : settings) text += fmt::format(" {}='{}'", key, value);
  return "{" + text + " }";
}

}  // namespace

Checker::Checker(const SimKafka& kafka, const ExecutionPlan& plan, std::string state_topic)
    : kafka_(kafka),
      state_topic_(std::move(state_topic)),
      settings_(plan.settings),
      max_disk_(plan.max_disk),
      rollback_(plan.label.rollback),
      calm_since_(kafka.now) {
  for (const ExecutionEntry& entry : plan.entries) {
    require(entry.from == kafka.find(entry.partition)->replicas, entry.partition, "wrong origin");
    tracked_[entry.partition] = {
        entry, kafka.topics.at(entry.partition.topic).id, {entry.from, entry.to}};
    order_.push_back(entry.partition);
    replicated_writes_ += kafka.find(entry.partition)->write_rate *
                          std::max(std::ssize(entry.from), std::ssize(entry.to));
  }
  for (const auto& [id, broker] : kafka.brokers) {
    broker_settings_[id] = broker.settings;
    broker_trouble_ |= !broker.alive || broker.lagging;
  }
  for (const auto& [name, topic] : kafka.topics) topic_settings_[name] = topic.settings;
}

void Checker::asked(const ExecutionRequests& requests) {
  cancel_ |= requests.cancel;
  window_closed_ |= requests.window_closed;
  settings_.ignore_min_isr |= requests.ignore_min_isr;
  settings_.throttle = requests.throttle.value_or(settings_.throttle);
  if (requests.throttle) settings_.auto_throttle = requests.auto_throttle;
  calm_since_ = kafka_.now;
}

void Checker::other_changed(const SettingChange& change) {
  apply_setting(change.broker ? broker_settings_[*change.broker] : topic_settings_[change.topic],
                change);
  for (auto& [name, tracked] : tracked_) tracked.throttle_disturbed = true;
  calm_since_ = kafka_.now;
}

void Checker::other_moved(const PartitionName& name) {
  if (tracked_.contains(name)) tracked_.at(name).moved_by_other = true;
  others_ = true;
}

void Checker::other_cancelled(const PartitionName& name) {
  if (!tracked_.contains(name)) return;
  tracked_.at(name).cancelled_by_other = true;
  tracked_.at(name).known_lists.insert(kafka_.find(name)->replicas);
  others_ = true;
}

void Checker::topic_deleted(const std::string& topic) {
  topic_settings_.erase(topic);
  others_ = true;
}

void Checker::broker_trouble() {
  broker_trouble_ = true;
  for (auto& [name, tracked] : tracked_) tracked.throttle_disturbed = true;
  calm_since_ = kafka_.now;
}

void Checker::fault() {
  faults_ = true;
  calm_since_ = kafka_.now;
}

Checker::Tracked& Checker::own(const PartitionName& name) {
  require(tracked_.contains(name), name, "a request about a partition outside the plan");
  return tracked_.at(name);
}

bool Checker::same_topic(const Tracked& tracked) const {
  const auto topic = kafka_.topics.find(tracked.entry.partition.topic);
  return topic != kafka_.topics.end() && topic->second.id == tracked.topic_id;
}

bool Checker::is_marked(BrokerId broker) const {
  return marks_.contains({broker, MarkKind::kDemoted}) ||
         marks_.contains({broker, MarkKind::kRemoved});
}

bool Checker::may_undo(const Tracked& tracked) const {
  const auto marked = [&](BrokerId id) { return is_marked(id); };
  return cancel_ || tracked.cancelled_by_other || std::ranges::any_of(tracked.entry.to, marked) ||
         std::ranges::any_of(tracked.entry.from, marked);
}

std::size_t Checker::racks_of(const BrokerList& list) const {
  std::set<std::string> racks;
  for (const BrokerId id : list) racks.insert(kafka_.brokers.at(id).rack);
  return racks.size();
}

void Checker::sent(const SettingChange& change) const {
  if (change.broker) return;
  require(change.topic != state_topic_, {change.topic}, "a throttle on the state topic");
  const auto topic = topic_settings_.find(change.topic);
  if (topic == topic_settings_.end() || !topic->second.contains(change.key)) return;
  const std::string& theirs = topic->second.find(change.key)->second;
  const PartitionName name{change.topic};
  require(theirs != "*", name, "a request about a list of *");
  OwnSettings after = kafka_.topics.at(change.topic).settings;
  apply_setting(after, change);
  const std::vector<std::string> left = split_list(after[std::string(change.key)]);
  for (const std::string& item : split_list(theirs)) {
    require(std::ranges::count(left, item) == 1, name, "someone else's throttle entry is dropped");
  }
}

void Checker::sent(const PartitionName& election) const {
  require(tracked_.contains(election) && same_topic(tracked_.at(election)), election,
          "an election outside the plan");
  require(!is_marked(kafka_.find(election)->replicas.front()), election,
          "the election of a marked broker");
}

// For every request about a list: start, cancel, way back and rollback alike.
void Checker::check_minimum(const PartitionName& name, const BrokerList& list) const {
  const SimPartition& partition = *kafka_.find(name);
  const auto in_sync = std::ranges::count_if(
      list, [&](BrokerId id) { return has(partition.isr, id) || !has(partition.replicas, id); });
  const std::int64_t min_isr = kafka_.topics.at(name.topic).min_isr;
  require(in_sync >= std::min<std::int64_t>(min_isr, std::ssize(partition.isr)), name,
          "a step that leaves too few in sync");
  const auto live_leavers = std::ranges::count_if(
      only_in(partition.replicas, list), [&](BrokerId id) { return kafka_.brokers.at(id).alive; });
  require(only_in(list, partition.replicas).empty() || live_leavers < 2, name,
          "a copy at whose end two live replicas leave");
}

void Checker::check_marks(const Tracked& tracked, const SimPartition& partition,
                          const BrokerList& list) const {
  const ExecutionEntry& entry = tracked.entry;
  for (const BrokerId id : only_in(list, partition.replicas)) {
    require(!marks_.contains({id, MarkKind::kRemoved}), entry.partition,
            "a replica for a removed broker");
  }
  const bool as_it_was =
      list == entry.from && std::ranges::is_permutation(list, partition.replicas);
  const bool is_short = partition.replicas.size() < std::min(entry.from.size(), entry.to.size());
  require(!is_marked(list.front()) || list.front() == partition.replicas.front() || as_it_was ||
              is_short,
          entry.partition, "a marked broker is put first");
}

void Checker::check_new_target(Tracked& tracked, const SimPartition& partition,
                               const BrokerList& list) const {
  const PartitionName& name = tracked.entry.partition;
  const std::int64_t min_isr = kafka_.topics.at(name.topic).min_isr;
  require(moved_by_weir(partition) && same_topic(tracked) && may_undo(tracked), name,
          "a move on top of a running one");
  require(std::ssize(only_in(partition.isr, partition.adding)) < min_isr, name,
          "a new target where a cancel would do");
  require(only_in(list, partition.isr).empty() && std::ssize(list) >= min_isr, name,
          "a new target that does not end the move with enough in sync");
  tracked.known_lists.insert(list);
  tracked.kept_arrival = true;
}

void Checker::check_cancel(Tracked& tracked, const SimPartition& partition) const {
  const PartitionName& name = tracked.entry.partition;
  require(moved_by_weir(partition), name, "a cancel of what weir does not move");
  require(may_undo(tracked) || !same_topic(tracked), name, "a cancel that nobody asked for");
  check_minimum(name, only_in(partition.replicas, partition.adding));
  require(!only_in(partition.isr, partition.adding).empty(), name, "a cancel that risks data");
  tracked.known_lists.insert(only_in(partition.replicas, partition.adding));
}

void Checker::check_list(const Tracked& tracked, const SimPartition& partition,
                         const BrokerList& list) const {
  const ExecutionEntry& entry = tracked.entry;
  const PartitionName& name = entry.partition;
  require(same_topic(tracked), name, "a move in a topic that was made again");
  require(tracked.known_lists.contains(partition.replicas), name, "someone's list is overwritten");
  require(std::set(list.begin(), list.end()).size() == list.size(), name, "a broker twice");
  require(only_in(only_in(list, entry.from), entry.to).empty(), name, "a broker outside the plan");
  require(only_in(list, partition.replicas).size() <= 1, name, "two replicas added at once");
  require(!cancel_ || tracked.touched, name, "a start after a cancel");

  const bool reorder = std::ranges::is_permutation(list, partition.replicas);
  for (const BrokerId id : list) {
    require(reorder || kafka_.brokers.at(id).alive, name, "a target with a broker that is down");
  }
  require(list.size() <= std::max(entry.from.size(), entry.to.size()), name, "too many replicas");
  const auto live = [&](BrokerId id) { return kafka_.brokers.at(id).alive; };
  const auto live_count = static_cast<std::size_t>(std::ranges::count_if(partition.replicas, live));
  require(list.size() >= std::min({entry.from.size(), entry.to.size(), live_count + !reorder}),
          name, "too few replicas");
  if (live_count == partition.replicas.size()) {
    require(racks_of(list) >=
                std::min({racks_of(entry.from), racks_of(entry.to), racks_of(partition.replicas)}),
            name, "a step that spans fewer racks than the plan");
  }
  check_minimum(name, list);
  check_marks(tracked, partition, list);
}

void Checker::check_hold(const Tracked& tracked, const SimPartition& partition,
                         const BrokerList& involved) const {
  const ExecutionEntry& entry = tracked.entry;
  if (settings_.ignore_min_isr || may_undo(tracked)) return;
  if (partition.replicas.size() < std::min(entry.from.size(), entry.to.size())) return;
  for (const BrokerId id : only_in(partition.replicas, entry.to)) {
    if (!kafka_.brokers.at(id).alive) return;
  }
  for (const BrokerId id : involved) {
    const auto since = lagging_since_.find(id);
    require(since == lagging_since_.end() || kafka_.now < since->second + kTimeToNotice,
            entry.partition, "a start on a broker that leaves a partition at min ISR");
  }
}

void Checker::check_room(const PartitionName& name, BrokerId broker, const std::string& dir) const {
  const Disk& disk = kafka_.brokers.at(broker).disks.at(dir);
  std::int64_t peak = disk.used + kafka_.find(name)->size;
  for (const PartitionName& other : kafka_.busy) {
    const SimPartition& partition = *kafka_.find(other);
    if (!tracked_.contains(other) || !same_topic(tracked_.at(other))) continue;
    if (tracked_.at(other).moved_by_other) continue;
    const bool arrives = moved_by_weir(partition) && has(partition.adding, broker);
    const auto& logs = arrives ? partition.logs : partition.future_logs;
    // A broker that restarts before a replica comes forgets where to put it, and without a live
    // replica in sync nobody can tell a partition's size.
    if (tracked_.at(other).throttle_disturbed || !partition.leader) continue;
    if (logs.contains(broker) && logs.at(broker).dir == dir) {
      peak += partition.size - logs.at(broker).bytes;
    }
  }
  require(static_cast<double>(peak) <= max_disk_ * static_cast<double>(disk.capacity) + 16, name,
          "a copy that takes a directory over the limit");
}

void Checker::check_slots(const PartitionName& name, BrokerId to,
                          std::optional<BrokerId> from) const {
  int in = 0;
  int out = 0;
  for (const PartitionName& other : kafka_.busy) {
    if (!tracked_.contains(other) || !same_topic(tracked_.at(other))) continue;
    const SimPartition& partition = *kafka_.find(other);
    if (tracked_.at(other).moved_by_other) continue;
    const bool copies = moved_by_weir(partition) && !partition.adding.empty();
    in += (copies && has(partition.adding, to)) || partition.future_logs.contains(to) ? 1 : 0;
    out += copies && from && partition.leader == from ? 1 : 0;
  }
  require(in < settings_.concurrency, name, "too many copies to one broker");
  require(out < settings_.concurrency, name, "too many copies from one broker");
}

// Just the throttle, unless there may be a cause to go below it or writes to allow for.
bool Checker::is_in_bounds(std::int64_t rate) const {
  const bool may_be_lower = settings_.auto_throttle || !kafka_.streams.empty() || broker_trouble_;
  const std::int64_t least =
      may_be_lower ? std::min(settings_.throttle, kMiB / 5) : settings_.throttle;
  return rate >= least && rate <= settings_.throttle + replicated_writes_ * 5 / 4;
}

void Checker::check_throttled(const PartitionName& name, BrokerId to, bool exactly) const {
  if (name.topic == state_topic_) return;
  for (const BrokerId id : kafka_.find(name)->replicas) {
    if (id == to || !kafka_.brokers.at(id).alive) continue;
    const auto quota = kafka_.quota(name, id, true);
    require(quota && (!exactly || is_in_bounds(*quota)), name, "a source is not throttled");
  }
  if (!kafka_.brokers.at(to).alive || has(kafka_.find(name)->isr, to)) return;
  const auto quota = kafka_.quota(name, to, false);
  require(quota && (!exactly || is_in_bounds(*quota)), name, "a target is not throttled");
}

void Checker::check_dir_throttled(const PartitionName& name, BrokerId broker, bool exactly) const {
  const auto rate = kafka_.rate(broker, kLogDirRate);
  require(!kafka_.brokers.at(broker).alive || (rate && (!exactly || is_in_bounds(*rate))), name,
          "a copy between directories is not throttled");
}

void Checker::sent(const ReplicaChange& change) {
  const PartitionName& name = change.partition;
  Tracked& tracked = own(name);
  require(kafka_.find(name) != nullptr, name, "a request about a partition that is gone");
  const SimPartition& partition = *kafka_.find(name);
  if (change.replicas.empty()) return check_cancel(tracked, partition);
  if (partition.moving()) return check_new_target(tracked, partition, change.replicas);

  check_list(tracked, partition, change.replicas);
  BrokerList involved = only_in(partition.replicas, change.replicas);
  for (const BrokerId id : only_in(change.replicas, partition.replicas)) {
    require(partition.leader.has_value(), name, "a copy with no leader");
    involved.insert(involved.end(), {id, *partition.leader});
    check_throttled(name, id, false);
    check_slots(name, id, partition.leader);
    const SimBroker& broker = kafka_.brokers.at(id);
    if (broker.disks.size() == 1 || broker.wanted_dirs.contains(name) || !broker_trouble_) {
      check_room(name, id, kafka_.landing_dir(name, id));
    }
  }
  check_hold(tracked, partition, involved);
  tracked.known_lists.insert(change.replicas);
  tracked.throttle_disturbed = false;
  tracked.touched = true;
}

void Checker::sent(const DirChange& change) {
  const PartitionName& name = change.partition;
  Tracked& tracked = own(name);
  require(same_topic(tracked), name, "a directory for a topic that was made again");
  const SimPartition& partition = *kafka_.find(name);
  if (!partition.logs.contains(change.broker)) return;
  require(partition.logs.at(change.broker).dir != change.dir &&
              !partition.future_logs.contains(change.broker),
          name, "a copy between directories is cancelled, which leaves the log uncleaned");
  require(!cancel_, name, "a start after a cancel");
  const auto& [key, from, to, from_dirs, to_dirs, bytes] = tracked.entry;
  const auto place = static_cast<std::size_t>(std::ranges::find(to, change.broker) - to.begin());
  require(place < to_dirs.size() && to_dirs[place] == change.dir, name, "an unplanned directory");
  check_dir_throttled(name, change.broker, false);
  check_slots(name, change.broker, std::nullopt);
  check_room(name, change.broker, change.dir);
  check_hold(tracked, partition, {change.broker});
  tracked.throttle_disturbed = false;
}

void Checker::check_moment() {
  const bool calm = kafka_.now >= calm_since_ + kTimeToRepair && !refusals_;
  std::map<BrokerId, Millis> lagging;
  for (const PartitionName& name : kafka_.busy) {
    const SimPartition& partition = *kafka_.find(name);
    for (const BrokerId id :
         only_in(only_in(partition.replicas, partition.isr), partition.adding)) {
      if (std::ssize(partition.isr) > kafka_.topics.at(name.topic).min_isr) break;
      if (!kafka_.brokers.at(id).alive) continue;
      lagging[id] = lagging_since_.contains(id) ? lagging_since_.at(id) : kafka_.now;
    }
    const auto found = tracked_.find(name);
    if (found == tracked_.end() || !same_topic(found->second)) continue;
    if (found->second.moved_by_other || (found->second.throttle_disturbed && !calm)) continue;
    if (moved_by_weir(partition)) {
      for (const BrokerId id : partition.adding) check_throttled(name, id, calm);
    }
    for (const auto& [id, copy] : partition.future_logs) {
      if (!cancel_ || !broker_trouble_) check_dir_throttled(name, id, calm);
    }
  }
  lagging_since_ = std::move(lagging);
}

void Checker::check_progress(const Progress& p) const {
  const bool adds_up =
      p.waiting + p.moving + p.done + p.skipped + p.cancelled == std::ssize(order_);
  require(adds_up && p.cancelled >= 0 && (cancel_ || window_closed_ || p.cancelled == 0), {},
          "wrong counts");
  require(p.bytes_copied >= 0 && p.bytes_copied <= p.bytes_total, {}, "wrong bytes");
  require(p.time_left_ms.value_or(0) >= 0, {}, "a negative time");
  require((p.state == RunState::kStalled) == !p.stalls.empty(), {}, "a stall without a name");
  for (const std::string& stall : p.stalls) require(!stall.ends_with(": "), {}, stall + "no cause");
}

void Checker::check_outcome(const Tracked& tracked, const EntryOutcome& outcome) const {
  const ExecutionEntry& entry = tracked.entry;
  const PartitionName& name = entry.partition;
  if (!same_topic(tracked) || tracked.moved_by_other) return;
  const SimPartition& partition = *kafka_.find(name);
  require(!partition.moving(), name, "it still moves");
  require(partition.future_logs.empty() || outcome.kind == EntryOutcome::Kind::kSkipped, name,
          "it still moves between directories");
  if (outcome.kind == EntryOutcome::Kind::kDone) {
    require(partition.replicas == entry.to, name, "done, but not with the plan's list");
    require(broker_trouble_ || partition.leader == entry.to.front(), name, "done, but not led");
    for (std::size_t place = 0; place < entry.to_dirs.size(); ++place) {
      const std::string& dir = entry.to_dirs[place];
      require(dir.empty() || partition.logs.at(entry.to[place]).dir == dir, name,
              "done, but not in the plan's directory");
    }
  } else if (outcome.kind == EntryOutcome::Kind::kCancelled) {
    require(
        partition.replicas == entry.from || (partition.replicas == outcome.left &&
                                             (outcome.left == entry.to || tracked.kept_arrival)),
        name, "cancelled, but not back at its original list");
  } else {
    require(partition.replicas == (outcome.left.empty() ? entry.from : outcome.left), name,
            "skipped, but not left as reported");
    const bool short_of_room = outcome.why.find("above the limit") != std::string::npos;
    const bool unled = outcome.why.find("did not become its leader") != std::string::npos;
    const bool room_upset = disks_filled_ || others_ || cancel_ || rollback_ || !marks_.empty();
    const bool by_mark = !marks_.empty() && outcome.why.find("is marked as") != std::string::npos;
    const bool by_dir_mark = dir_marked_ && outcome.why.ends_with("is being emptied");
    const bool by_pin = pins_ && outcome.why.find(" pinned to ") != std::string::npos;
    require(by_mark || by_dir_mark || by_pin || tracked.cancelled_by_other || broker_trouble_ ||
                refusals_ || (unled && faults_) || (short_of_room && room_upset),
            name, "skipped for no reason: " + outcome.why);
  }
}

void Checker::check_settings(const BrokerList& excused) const {
  const auto compare = [](const std::string& what, const OwnSettings& is, const auto& all,
                          const auto& key) {
    const OwnSettings should = all.contains(key) ? all.at(key) : OwnSettings{};
    if (is != should)
      throw RuleBroken(fmt::format("{} has {}, not {}", what, show(is), show(should)));
  };
  for (const auto& [id, broker] : kafka_.brokers) {
    if (has(excused, id)) continue;
    compare(fmt::format("broker {}", id), broker.settings, broker_settings_, id);
  }
  for (const auto& [name, topic] : kafka_.topics) {
    compare("topic " + name, topic.settings, topic_settings_, name);
  }
}

void Checker::check_end(const Execution& execution) const {
  require(execution.progress.ended(), {}, "the journal does not show the end");
  std::map<std::uint32_t, EntryOutcome> outcomes;
  for (const EntryOutcome& outcome : execution.outcomes) {
    require(outcomes.emplace(outcome.entry, outcome).second, {}, "an entry ended twice");
  }
  for (std::uint32_t entry = 0; entry < order_.size(); ++entry) {
    require(outcomes.contains(entry) || cancel_ || window_closed_, order_[entry],
            "it was forgotten");
    outcomes.try_emplace(entry, EntryOutcome{entry, EntryOutcome::Kind::kCancelled});
    check_outcome(tracked_.at(order_[entry]), outcomes.at(entry));
  }
  const BrokerList& left = execution.progress.throttles_left;
  require(left.empty() || broker_trouble_ || refusals_ || faults_, {},
          "throttles left for no reason");
  check_settings(left);
}

}  // namespace weir::balancer::simulation
