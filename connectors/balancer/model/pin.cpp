#include "connectors/balancer/model/pin.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <optional>

#include "config/text.h"
#include "connectors/balancer/model/sites.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

// Every plan and each of its parts carries the pins.
constexpr std::size_t kLongestPinnedTopic = 1000;

class TopicMatcher {
 public:
  explicit TopicMatcher(const std::string& item) : item_(item) {
    const auto is_legal = [](char c) {
      return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' ||
             c == '_' || c == '-';
    };
    if (std::ranges::all_of(item, is_legal)) return;
    pattern_ = std::make_unique<RE2>(item, RE2::Quiet);
    if (pattern_->ok()) return;
    throw InputError(
        fmt::format("{:?} is neither a topic's name nor a valid pattern: {}. Patterns are regular "
                    "expressions over the whole name, such as 'orders.*'",
                    item, pattern_->error()));
  }

  [[nodiscard]] bool matches(std::string_view topic) const {
    return pattern_ ? RE2::FullMatch({topic.data(), topic.size()}, *pattern_) : topic == item_;
  }

 private:
  std::string_view item_;
  std::unique_ptr<RE2> pattern_;
};

bool is_in_any(const Broker& broker, const std::set<std::string>& places) {
  return std::ranges::any_of(places,
                             [&](const std::string& place) { return lies_in(broker.rack, place); });
}

bool may_be_in_any(const Broker& broker, const std::set<std::string>& places) {
  return places.empty() || (!broker.alive && broker.rack.empty()) || is_in_any(broker, places);
}

bool is_dedicated_by(const Pin& pin, const Broker& broker) {
  return pin.dedicated && (pin.brokers.contains(broker.id) || is_in_any(broker, pin.racks));
}

// `own` tells which pins name the topic.
std::optional<Allowance> allowance_of(const std::vector<Pin>& pins, const std::vector<bool>& own,
                                      const std::vector<Broker>& brokers) {
  Allowance allowance;
  std::vector<bool> takes_part = own;
  for (const Broker& broker : brokers) {
    bool holds = true;
    bool leads = true;
    bool is_its_own = false;
    for (std::size_t at = 0; at < pins.size(); ++at) {
      if (!own[at]) continue;
      const Pin& pin = pins[at];
      holds &= pin.brokers.empty() || pin.brokers.contains(broker.id);
      holds &= may_be_in_any(broker, pin.racks);
      leads &= may_be_in_any(broker, pin.leader_racks);
      is_its_own |= is_dedicated_by(pin, broker);
    }
    for (std::size_t at = 0; holds && !is_its_own && at < pins.size(); ++at) {
      if (!is_dedicated_by(pins[at], broker)) continue;
      holds = false;
      takes_part[at] = true;
    }
    allowance.holds.push_back(holds);
    allowance.leads.push_back(holds && leads);
  }
  for (std::size_t at = 0; at < pins.size(); ++at) {
    if (!takes_part[at]) continue;
    allowance.named |= own[at];
    allowance.pins_leaders |= own[at] && !pins[at].leader_racks.empty();
    allowance.why += (allowance.why.empty() ? "" : "; ") + describe(pins[at]);
  }
  return allowance.why.empty() ? std::nullopt : std::optional(std::move(allowance));
}

std::string listed(std::string_view noun, const auto& items) {
  return fmt::format("{}{} {}", noun, items.size() == 1 ? "" : "s", fmt::join(items, ", "));
}

std::string conflict_for(const Topic& topic, const Allowance* allowance) {
  if (allowance == nullptr) return {};
  std::int64_t factor = 0;
  for (const Partition& partition : topic.partitions) {
    factor = std::max(factor, std::ssize(partition.replicas) - std::ssize(partition.adding));
  }
  if (const auto brokers = std::ranges::count(allowance->holds, true); brokers < factor) {
    return fmt::format("topic {} has {}, but would be allowed {} if {}.", topic.name,
                       count_of(factor, "replica"), count_of(brokers, "broker"), allowance->why);
  }
  if (std::ranges::count(allowance->leads, true) > 0) return {};
  return fmt::format("no broker could lead topic {} if {}.", topic.name, allowance->why);
}

// Where no broker has a rack, plans may get them from --rack, so only broker ids can be judged.
std::vector<Pin> checkable(std::vector<Pin> pins, const Snapshot& snapshot) {
  const auto has_rack = [](const Broker& broker) { return !broker.rack.empty(); };
  if (std::ranges::any_of(snapshot.brokers, has_rack)) return pins;
  std::erase_if(pins, [](const Pin& pin) { return pin.brokers.empty(); });
  for (Pin& pin : pins) pin.leader_racks.clear();
  return pins;
}

}  // namespace

void check_pin(const Pin& pin) {
  if (pin.topic.empty() || pin.topic.size() > kLongestPinnedTopic) {
    throw InputError(fmt::format("a pin needs a topic's name or a pattern, of up to {} characters",
                                 kLongestPinnedTopic));
  }
  if (std::ranges::any_of(pin.topic, [](char c) { return c <= ' ' || c > '~'; })) {
    throw InputError(fmt::format("{:?} has a character that no topic's name has", pin.topic));
  }
  if (pin.topic.find(',') != std::string::npos && pin.topic.find('{') == std::string::npos) {
    throw InputError(
        fmt::format("{:?} is a list, and a pin takes one name or pattern. Write a|b for two topics",
                    pin.topic));
  }
  (void)TopicMatcher(pin.topic);
  const auto refuse = [&](std::string_view cause) {
    throw InputError(fmt::format("the pin of '{}' {}", pin.topic, cause));
  };
  for (const std::set<std::string>* racks : {&pin.racks, &pin.leader_racks}) {
    for (const std::string& rack : *racks) {
      const auto is_control = [](unsigned char c) { return c < ' '; };
      if (is_utf8(rack) && std::ranges::none_of(rack, is_control)) continue;
      refuse(fmt::format("names the rack {:?}, which is not plain text", rack));
    }
  }
  const bool places_replicas = !pin.brokers.empty() || !pin.racks.empty();
  if (!places_replicas && pin.leader_racks.empty()) refuse("needs brokers, racks or leader racks");
  if (!pin.brokers.empty() && !pin.racks.empty()) refuse("takes brokers or racks, not both");
  if (pin.dedicated && !places_replicas) refuse("has no brokers or racks to dedicate");
  for (const std::string& leaders : pin.leader_racks) {
    const auto overlaps = [&](const std::string& rack) {
      return lies_in(leaders, rack) || lies_in(rack, leaders);
    };
    if (pin.racks.empty() || std::ranges::any_of(pin.racks, overlaps)) continue;
    refuse(fmt::format("has leaders in rack {:?}, where it allows no replica", leaders));
  }
}

void add_pins(std::vector<Pin>& pins, const std::vector<Pin>& more) {
  for (const Pin& pin : more) {
    if (std::ranges::count(pins, pin) == 0) pins.push_back(pin);
  }
}

std::string describe(const Pin& pin) {
  const std::string leaders = listed("rack", pin.leader_racks);
  if (pin.brokers.empty() && pin.racks.empty()) {
    return fmt::format("'{}' has its leaders pinned to {}", pin.topic, leaders);
  }
  return fmt::format("'{}' is pinned to {}{}{}", pin.topic, pin.dedicated ? "dedicated " : "",
                     pin.racks.empty() ? listed("broker", pin.brokers) : listed("rack", pin.racks),
                     pin.leader_racks.empty() ? "" : ", with its leaders in " + leaders);
}

std::vector<std::string> doubts_about(const std::vector<Pin>& pins, const Snapshot& snapshot) {
  std::vector<std::string> sentences;
  for (const Pin& pin : pins) {
    const TopicMatcher matcher(pin.topic);
    const auto matches = [&](const Topic& topic) { return matcher.matches(topic.name); };
    if (std::ranges::none_of(snapshot.topics, matches)) {
      std::vector<std::string> names;
      for (const Topic& topic : snapshot.topics) names.push_back(topic.name);
      sentences.push_back(fmt::format("The pin of '{}' matches no topic.{}", pin.topic,
                                      did_you_mean(pin.topic, names)));
    }
    std::set<BrokerId> brokers = pin.brokers;
    std::set<std::string> racks = pin.racks;
    racks.insert(pin.leader_racks.begin(), pin.leader_racks.end());
    for (const Broker& broker : snapshot.brokers) {
      brokers.erase(broker.id);
      std::erase_if(racks, [&](const std::string& rack) { return lies_in(broker.rack, rack); });
    }
    const auto doubt = [&](std::string_view noun, const auto& missing) {
      if (missing.empty()) return;
      sentences.push_back(fmt::format("The pin of '{}' names {}, which the cluster does not show.",
                                      pin.topic, listed(noun, missing)));
    };
    doubt("broker", brokers);
    doubt("rack", racks);
  }
  return sentences;
}

std::string new_conflict(const std::vector<Pin>& before, const std::vector<Pin>& after,
                         const Snapshot& snapshot) {
  const std::vector<Pin> old_pins = checkable(before, snapshot);
  const std::vector<Pin> new_pins = checkable(after, snapshot);
  const PinLookup was(old_pins, snapshot.brokers);
  const PinLookup now(new_pins, snapshot.brokers);
  for (const Topic& topic : snapshot.topics) {
    std::string conflict = conflict_for(topic, now.find(topic.name));
    if (!conflict.empty() && conflict_for(topic, was.find(topic.name)).empty()) return conflict;
  }
  return {};
}

struct PinLookup::Cache {
  std::vector<TopicMatcher> matchers;
  std::map<std::vector<bool>, std::optional<Allowance>> by_pins;
  std::map<std::string, const Allowance*, std::less<>> by_topic;
};

PinLookup::PinLookup(const std::vector<Pin>& pins, const std::vector<Broker>& brokers)
    : pins_(pins), brokers_(brokers), cache_(std::make_unique<Cache>()) {
  for (const Pin& pin : pins) cache_->matchers.emplace_back(pin.topic);
}

PinLookup::~PinLookup() = default;

const Allowance* PinLookup::look_up(std::string_view topic) const {
  if (const auto known = cache_->by_topic.find(topic); known != cache_->by_topic.end()) {
    return known->second;
  }
  std::vector<bool> own;
  for (const TopicMatcher& matcher : cache_->matchers) own.push_back(matcher.matches(topic));
  const auto [entry, is_new] = cache_->by_pins.try_emplace(own);
  if (is_new) entry->second = allowance_of(pins_, own, brokers_);
  const Allowance* found = entry->second ? &*entry->second : nullptr;
  cache_->by_topic.emplace(topic, found);
  return found;
}

}  // namespace weir::balancer
