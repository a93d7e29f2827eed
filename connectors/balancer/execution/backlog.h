#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/execution/rules.h"
#include "connectors/balancer/execution/times_left.h"
#include "weir/clock.h"

namespace weir::balancer::executing {

// What the moves under way take up.
struct Slots {
  std::map<BrokerId, std::int32_t> receiving;
  std::map<BrokerId, std::int32_t> sending;
  std::map<BrokerId, std::int32_t> promised;  // Later steps of entries that have begun.
  std::map<std::pair<BrokerId, BrokerId>, std::int32_t> between;  // By sender and receiver.
  std::int32_t idle = 0;                                          // Entries that copy nothing.
};

// The entries that have not begun, and which of them come next. A full scan costs as much as the
// plan is long; between full scans, a choice costs a few entries for each broker.
//
// A plan has room only in its own order, so an entry overtakes another on a broker only if both
// fit. The earliest entry that has not ended therefore always has the room that was planned.
class Backlog {
 public:
  struct Choice {
    std::vector<std::uint32_t> begin;
    std::vector<EntryOutcome> skip;  // They have no room, and none will come free for them.
  };

  Backlog(const Execution& execution, Millis deletion, Instant now);

  void full_scan(const Rules& rules);  // Which must be over every partition.

  // Entries begin in the plan's order. With `times_left`, those of the brokers that have longest to
  // go come first, since brokers then copy at different rates and a slow one would hold the slots.
  [[nodiscard]] Choice choose(Slots& slots, DiskSpace& room, bool urgent_only, Instant now,
                              const TimesLeft& times_left);

  void put_back(std::uint32_t entry);  // Until the next full scan.
  void end(std::uint32_t entry, bool freed_space, Instant now);

  [[nodiscard]] const std::vector<Copy>& copies(std::uint32_t entry) const;
  [[nodiscard]] std::int64_t share(std::uint32_t entry) const;  // The bytes of each copy.
  [[nodiscard]] std::optional<BrokerId> source(std::uint32_t entry) const;
  [[nodiscard]] std::int64_t waiting() const { return waiting_; }
  [[nodiscard]] bool involves(BrokerId broker) const;  // An entry that copies and has not ended.

  // Bytes that entries which have not ended are to copy.
  struct Traffic {
    std::map<BrokerId, std::int64_t> in;
    std::map<BrokerId, std::int64_t> out;
    [[nodiscard]] std::int64_t most() const;
  };
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }

  // Why entries cannot begin: for each cause, a sentence.
  [[nodiscard]] std::vector<std::string> causes() const;

 private:
  enum class Status : std::uint8_t { kQueued, kParked, kBegun, kEnded };
  struct Item {
    Status status = Status::kParked;
    std::vector<Copy> copies;
    std::optional<BrokerId> source;
    std::int64_t size = 0;
  };
  using Queue = std::vector<std::uint32_t>;  // The earliest last.
  struct BrokerQueues {
    Queue urgent;
    Queue all;
    Queue departures;
    std::int64_t involved = 0;
    std::optional<Instant> freed_at;
  };
  struct Cause {
    std::uint32_t first = 0;
    std::int64_t entries = 0;
  };

  void count(std::uint32_t entry, int sign);
  void add_traffic(std::uint32_t entry, int sign);
  void peek(Queue& queue, std::size_t count, std::vector<std::uint32_t>& into) const;
  [[nodiscard]] std::vector<std::uint32_t> candidates(Queue BrokerQueues::* queue);
  [[nodiscard]] const Copy* slot_for(const Item& item, Slots& slots) const;
  [[nodiscard]] bool room_may_come(BrokerId broker, std::uint32_t entry, Instant now);
  void take_slot(const Item& item, const Copy& first, Slots& slots) const;
  void choose_from(Queue BrokerQueues::* queue, Slots& slots, DiskSpace& room, Instant now,
                   const TimesLeft& times_left, Choice& choice);
  void begin_longest_first(const std::vector<std::uint32_t>& entries, Slots& slots,
                           const TimesLeft& times_left, Choice& choice);
  void begin(std::uint32_t entry, Choice& choice);

  const ExecutionPlan& plan_;
  Millis deletion_;
  std::vector<Item> items_;
  std::map<BrokerId, BrokerQueues> queues_;
  Queue idle_;
  std::int64_t waiting_ = 0;
  Traffic traffic_;
  std::map<std::string, Cause> causes_;
};

}  // namespace weir::balancer::executing
