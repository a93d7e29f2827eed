#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// Where some topics' replicas and leaders must be. All pins that name a topic hold at once.
struct Pin {
  // A name, or an RE2 pattern over the whole name if it has a character that no name can have. So
  // it means the same whichever topics exist.
  std::string topic;
  std::set<BrokerId> brokers;   // At most one of these two is given.
  std::set<std::string> racks;  // A site stands for all its racks, here and in `leader_racks`.
  std::set<std::string> leader_racks;
  bool dedicated = false;  // Its brokers hold only the topics of their dedicated pins.

  bool operator==(const Pin&) const = default;
};

// Throws InputError for a bad pattern, or a pin that says nothing or contradicts itself.
void check_pin(const Pin& pin);

// Adds those that the list lacks.
void add_pins(std::vector<Pin>& pins, const std::vector<Pin>& more);

// "'orders.*' is pinned to brokers 1, 2, 3, with its leaders in rack a"
[[nodiscard]] std::string describe(const Pin& pin);

// A sentence for each pin that matches no topic, or names a broker or rack that the cluster lacks.
[[nodiscard]] std::vector<std::string> doubts_about(const std::vector<Pin>& pins,
                                                    const Snapshot& snapshot);

// Why the cluster has too few brokers for some topic under the pins `after`, although it has enough
// under those `before`. Empty if there is no such topic. Racks count only if the cluster shows one.
[[nodiscard]] std::string new_conflict(const std::vector<Pin>& before,
                                       const std::vector<Pin>& after, const Snapshot& snapshot);

// What the pins allow one topic. A down broker whose rack is unknown breaks no pin to racks.
struct Allowance {
  std::vector<bool> holds;  // By the broker's position.
  std::vector<bool> leads;  // A part of those.
  bool pins_leaders = false;
  bool named = false;  // A pin names the topic, which is not just kept off dedicated brokers.
  std::string why;     // The pins that take part, described.
};

// Works out each topic's allowance when it is first asked for. For one thread.
class PinLookup {
 public:
  // Both must outlive it. Throws InputError for a bad pattern.
  PinLookup(const std::vector<Pin>& pins, const std::vector<Broker>& brokers);
  ~PinLookup();
  PinLookup(const PinLookup&) = delete;
  PinLookup& operator=(const PinLookup&) = delete;

  // Null if the topic may be anywhere. Topics with the same pins get the same object.
  [[nodiscard]] const Allowance* find(std::string_view topic) const {
    return pins_.empty() ? nullptr : look_up(topic);
  }

 private:
  struct Cache;

  [[nodiscard]] const Allowance* look_up(std::string_view topic) const;

  const std::vector<Pin>& pins_;
  const std::vector<Broker>& brokers_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace weir::balancer
