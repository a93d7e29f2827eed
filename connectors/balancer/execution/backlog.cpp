#include "connectors/balancer/execution/backlog.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <queue>

namespace weir::balancer::executing {
namespace {

constexpr std::int32_t kIdleAtOnce = 500;  // Far below the 10,000 records of one KRaft request.
constexpr std::size_t kLookAhead = 32;     // Past entries whose source is busy.

constexpr std::int32_t kFewestSendingSlots = 3;
constexpr std::int64_t kLargeCopy = 64 << 20;  // Smaller ones need slots more than bandwidth.

// The brokers on which the entry frees space.
BrokerList freed_brokers(const ExecutionEntry& entry, const std::vector<Copy>& copies) {
  BrokerList brokers = without(entry.from, entry.to);
  for (const Copy& copy : copies) {
    if (copy.within) brokers.push_back(copy.broker);
  }
  return brokers;
}

}  // namespace

std::int64_t Backlog::Traffic::most() const {
  std::int64_t bytes = 0;
  for (const auto& [broker, sum] : in) bytes = std::max(bytes, sum);
  for (const auto& [broker, sum] : out) bytes = std::max(bytes, sum);
  return bytes;
}

Backlog::Backlog(const Execution& execution, Millis deletion, Instant now)
    : plan_(execution.plan),
      deletion_(deletion),
      items_(plan_.entries.size()),
      waiting_(std::ssize(items_)) {
  for (auto entry = static_cast<std::uint32_t>(items_.size()); entry-- > 0;) {
    items_[entry].copies = copies_of(plan_.entries[entry]);
    count(entry, 1);
    for (const BrokerId id : freed_brokers(plan_.entries[entry], items_[entry].copies)) {
      queues_[id].departures.push_back(entry);
    }
  }
  for (const EntryOutcome& outcome : execution.outcomes) {
    end(outcome.entry, outcome.kind == EntryOutcome::Kind::kDone || !outcome.left.empty(), now);
  }
  for (const auto& [entry, move] : execution.state.moves) {
    items_[entry].status = Status::kBegun;
    --waiting_;
  }
}

const std::vector<Copy>& Backlog::copies(std::uint32_t entry) const { return items_[entry].copies; }
std::optional<BrokerId> Backlog::source(std::uint32_t entry) const { return items_[entry].source; }

std::int64_t Backlog::share(std::uint32_t entry) const {
  return plan_.entries[entry].bytes / std::max<std::int64_t>(1, std::ssize(copies(entry)));
}

bool Backlog::involves(BrokerId broker) const {
  const auto queues = queues_.find(broker);
  return queues != queues_.end() && queues->second.involved > 0;
}

void Backlog::add_traffic(std::uint32_t entry, int sign) {
  const Item& item = items_[entry];
  for (const Copy& copy : item.copies) {
    traffic_.in[copy.broker] += sign * share(entry);
    if (item.source && !copy.within) traffic_.out[*item.source] += sign * share(entry);
  }
}

void Backlog::count(std::uint32_t entry, int sign) {
  add_traffic(entry, sign);
  for (const Copy& copy : items_[entry].copies) {
    queues_[copy.broker].involved += sign;
    if (copy.within) continue;
    for (const BrokerId id : plan_.entries[entry].from) queues_[id].involved += sign;
  }
}

void Backlog::put_back(std::uint32_t entry) {
  items_[entry].status = Status::kParked;
  ++waiting_;
}

void Backlog::end(std::uint32_t entry, bool freed_space, Instant now) {
  Item& item = items_[entry];
  if (item.status != Status::kBegun) --waiting_;
  item.status = Status::kEnded;
  count(entry, -1);
  if (!freed_space) return;
  for (const BrokerId id : freed_brokers(plan_.entries[entry], item.copies))
    queues_[id].freed_at = now;
}

void Backlog::full_scan(const Rules& rules) {
  for (auto& [broker, queues] : queues_) {
    queues.urgent.clear();
    queues.all.clear();
  }
  idle_.clear();
  causes_.clear();
  for (auto position = static_cast<std::uint32_t>(items_.size()); position-- > 0;) {
    Item& item = items_[position];
    if (item.status == Status::kEnded) continue;
    const ExecutionEntry& entry = plan_.entries[position];
    const Rules::Found found = rules.find(entry);
    const Partition* partition = found.partition;
    if (partition != nullptr && partition->leader != item.source) {
      add_traffic(position, -1);
      item.source = partition->leader;
      add_traffic(position, 1);
    }
    if (partition != nullptr) item.size = partition->size_bytes.value_or(0);
    if (item.status == Status::kBegun) continue;

    // One that has changed begins only to be checked again and skipped.
    const bool changed = partition == nullptr || !rules.permanent_obstacle(entry).empty() ||
                         !rules.interference(entry, *partition, entry.from).empty() ||
                         !rules.against_marks(entry, *partition, entry.from, entry.to).empty();
    const bool unchanging = item.copies.empty() && entry.from == entry.to;
    std::string cause;
    if (!changed && !unchanging) cause = rules.obstacle(found, entry.to);
    if (!changed && !unchanging && cause.empty()) cause = rules.hold(entry, *partition);
    item.status = cause.empty() ? Status::kQueued : Status::kParked;
    if (!cause.empty()) {
      Cause& known = causes_[cause];
      known = {position, known.entries + 1};
    } else if (changed || item.copies.empty()) {
      idle_.push_back(position);
    } else {
      const bool urgent = rules.urgent(entry, *partition);
      for (const Copy& copy : item.copies) {
        queues_[copy.broker].all.push_back(position);
        if (urgent) queues_[copy.broker].urgent.push_back(position);
      }
    }
  }
}

// Copies the earliest entries that still wait, and drops from the queue those that it passes.
void Backlog::peek(Queue& queue, std::size_t count, std::vector<std::uint32_t>& into) const {
  const std::size_t start = into.size();
  for (; !queue.empty() && into.size() < start + count; queue.pop_back()) {
    if (items_[queue.back()].status == Status::kQueued) into.push_back(queue.back());
  }
  for (std::size_t i = into.size(); i-- > start;) queue.push_back(into[i]);
}

// In the plan's order, each as often as the brokers on which it is near the front.
std::vector<std::uint32_t> Backlog::candidates(Queue BrokerQueues::* queue) {
  std::vector<std::uint32_t> entries;
  const auto count = kLookAhead + static_cast<std::size_t>(plan_.settings.concurrency);
  for (auto& [broker, queues] : queues_) peek(queues.*queue, count, entries);
  std::ranges::sort(entries);
  return entries;
}

// The copy with which the entry could begin now, if any.
const Copy* Backlog::slot_for(const Item& item, Slots& slots) const {
  const std::int32_t limit = plan_.settings.concurrency;
  const bool arrivals = !std::ranges::all_of(item.copies, &Copy::within);
  if (arrivals && item.source && slots.sending[*item.source] >= limit) return nullptr;
  const Copy* first = nullptr;
  for (const Copy& copy : item.copies) {
    if (slots.promised[copy.broker] >= 2 * limit) return nullptr;
    const bool its_turn = first == nullptr && copy.within != arrivals;
    if (its_turn && slots.receiving[copy.broker] < limit) first = &copy;
  }
  return first;
}

void Backlog::take_slot(const Item& item, const Copy& first, Slots& slots) const {
  for (const Copy& copy : item.copies) {
    ++(&copy == &first ? slots.receiving : slots.promised)[copy.broker];
  }
  if (!item.source || first.within) return;
  ++slots.sending[*item.source];
  ++slots.between[{*item.source, first.broker}];
}

bool Backlog::room_may_come(BrokerId broker, std::uint32_t entry, Instant now) {
  BrokerQueues& queues = queues_[broker];
  while (!queues.departures.empty() && items_[queues.departures.back()].status == Status::kEnded) {
    queues.departures.pop_back();
  }
  if (!queues.departures.empty() && queues.departures.back() < entry) return true;
  return queues.freed_at && now < *queues.freed_at + deletion_;
}

void Backlog::begin(std::uint32_t entry, Choice& choice) {
  items_[entry].status = Status::kBegun;
  --waiting_;
  choice.begin.push_back(entry);
}

void Backlog::choose_from(Queue BrokerQueues::* queue, Slots& slots, DiskSpace& room, Instant now,
                          const TimesLeft& times_left, Choice& choice) {
  const bool in_order = queue == &BrokerQueues::all;
  const bool reorders = !times_left.empty();
  const std::vector<std::uint32_t> entries = candidates(queue);
  BrokerSet overtaken;
  std::vector<std::uint32_t> fitting;  // Also if all before them begin, so any of them may.
  for (auto next = entries.begin(); next != entries.end();) {
    const std::uint32_t entry = *next;
    const auto after =
        std::ranges::find_if(next, entries.end(), [&](auto e) { return e != entry; });
    const Item& item = items_[entry];
    const bool near_on_all = after - std::exchange(next, after) == std::ssize(item.copies);
    const Copy* first = near_on_all ? slot_for(item, slots) : nullptr;

    std::string no_room;
    for (std::size_t i = 0; first != nullptr && i < item.copies.size(); ++i) {
      const BrokerId broker = item.copies[i].broker;
      std::string lack = room.find(item.copies[i], item.size).lack;
      if (lack.empty()) continue;
      first = nullptr;
      if (in_order && !overtaken.contains(broker) && !room_may_come(broker, entry, now)) {
        no_room = std::move(lack);
      }
    }
    if (!no_room.empty()) {
      choice.skip.push_back({entry, EntryOutcome::Kind::kSkipped, std::move(no_room)});
      continue;
    }
    if (first == nullptr && !in_order) continue;
    for (const Copy& copy : item.copies) {
      room.book(copy, item.size);
      if (first == nullptr || reorders) overtaken.insert(copy.broker);
    }
    if (first != nullptr && reorders) {
      fitting.push_back(entry);
    } else if (first != nullptr) {
      take_slot(item, *first, slots);
      begin(entry, choice);
    }
  }
  begin_longest_first(fitting, slots, times_left, choice);
}

void Backlog::begin_longest_first(const std::vector<std::uint32_t>& entries, Slots& slots,
                                  const TimesLeft& times_left, Choice& choice) {
  const auto seconds_left = [&](BrokerId broker, CopyDirection direction) {
    const auto known = times_left.find({broker, direction});
    return known == times_left.end() ? 0 : known->second.seconds;
  };
  double longest = 0;
  for (const auto& [side, left] : times_left) {
    if (side.direction == CopyDirection::kSend) longest = std::max(longest, left.seconds);
  }
  // A receiver's rate is shared evenly among its copies, so a sender with time to spare has fewer.
  const auto gives_way = [&](const Item& item) {
    if (!item.source || item.size < kLargeCopy) return false;
    const std::int32_t running = slots.sending[*item.source];
    return running >= kFewestSendingSlots &&
           running * longest >
               plan_.settings.concurrency * seconds_left(*item.source, CopyDirection::kSend);
  };
  // Copies between the same two brokers only share what the slower one has.
  const auto priority = [&](const Item& item, const Copy& first) {
    const double receiving = seconds_left(first.broker, CopyDirection::kReceive);
    if (!item.source || first.within) return receiving;
    return (receiving + seconds_left(*item.source, CopyDirection::kSend)) /
           (1 + slots.between[{*item.source, first.broker}]);
  };
  // Entries are negated, so that the earliest wins a tie.
  std::priority_queue<std::pair<double, std::int64_t>> ranked;
  for (const std::uint32_t entry : entries)
    ranked.emplace(std::numeric_limits<double>::infinity(), -std::int64_t{entry});
  while (!ranked.empty()) {
    const auto [earlier, negated] = ranked.top();
    ranked.pop();
    const auto entry = static_cast<std::uint32_t>(-negated);
    const Item& item = items_[entry];
    const Copy* first = slot_for(item, slots);
    if (first == nullptr || gives_way(item)) continue;
    if (const double current = priority(item, *first); current < earlier) {
      ranked.emplace(current, negated);
      continue;
    }
    take_slot(item, *first, slots);
    begin(entry, choice);
  }
}

Backlog::Choice Backlog::choose(Slots& slots, DiskSpace& room, bool urgent_only, Instant now,
                                const TimesLeft& times_left) {
  Choice choice;
  choose_from(&BrokerQueues::urgent, slots, room, now, {}, choice);
  if (urgent_only) return choice;
  choose_from(&BrokerQueues::all, slots, room, now, times_left, choice);
  std::vector<std::uint32_t> entries;
  peek(idle_, static_cast<std::size_t>(std::max(0, kIdleAtOnce - slots.idle)), entries);
  for (const std::uint32_t entry : entries) begin(entry, choice);
  return choice;
}

std::vector<std::string> Backlog::causes() const {
  std::vector<std::string> sentences;
  for (const auto& [cause, known] : causes_) {
    const std::string more =
        known.entries > 1 ? fmt::format(" and {} more", known.entries - 1) : "";
    sentences.push_back(fmt::format("{}{} cannot start: {}",
                                    show(plan_.entries[known.first].partition), more, cause));
  }
  return sentences;
}

}  // namespace weir::balancer::executing
