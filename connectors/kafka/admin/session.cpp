#include "connectors/kafka/admin/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka::wire {
namespace {

using std::chrono::steady_clock;

constexpr Millis kFirstPause{10};
constexpr Millis kLongestPause{500};
// An address that has never answered is more likely mistyped than restarting.
constexpr Millis kLongestPauseUnreached{160};
constexpr std::size_t kLearntBrokers = 4;

}  // namespace

Session::Session(const Cluster& cluster, Millis timeout)
    : cluster_(cluster), timeout_(timeout), network_(cluster) {
  for (const std::string& broker : parse_brokers(cluster_.address(), "bootstrap.servers")) {
    bootstrap_.push_back(parse_broker(broker, "bootstrap.servers"));
  }
}

void Session::retry(const std::function<void()>& attempt) {
  deadline_ = steady_clock::now() + timeout_;
  for (Millis pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    try {
      return attempt();
    } catch (const RetriableError&) {
      // An attempt with no time to succeed would only replace this error with a vaguer one.
      if (time_left() < 2 * pause || (!ever_reached_ && pause > kLongestPauseUnreached)) throw;
    }
    network_.pause(pause);
  }
}

void Session::learn_leaders(const Metadata& metadata) {
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& each : topic.partitions) {
      const auto broker = std::ranges::find(metadata.brokers, each.leader, &BrokerMetadata::id);
      if (broker == metadata.brokers.end()) continue;
      leaders_[{topic.name, each.index}] = {broker->host, broker->port};
    }
  }
}

void Session::retry_at_leader(const TopicPartition& partition,
                              const std::function<void(const BrokerAddress&)>& attempt,
                              const std::function<void(const Metadata&)>& inspect) {
  retry([&] {
    if (!leaders_.contains(partition)) {
      const Metadata found = metadata(std::vector{partition.topic});
      if (inspect) inspect(found);
      learn_leaders(found);
    }
    auto leader = leaders_.extract(partition);
    if (!leader) {
      throw RetriableError(
          fmt::format("{} has no leader on Kafka at {}.", partition.name(), cluster_.address()));
    }
    attempt(leader.mapped());
    leaders_.insert(std::move(leader));
  });
}

Millis Session::time_left() const {
  return std::chrono::duration_cast<Millis>(deadline_ - steady_clock::now());
}

Reply Session::exchange(const BrokerAddress& broker, const Request& request, Instant by) {
  Reply reply = std::move(network_.exchange({{broker, request}}, by).front());
  reply.check();
  ever_reached_ = true;
  return reply;
}

Reply Session::ask(const BrokerAddress& broker, const Request& request) {
  return exchange(broker, request, deadline_);
}

Reply Session::ask_any(const Request& request) {
  // The broker that answered last may have frozen since, so it leaves time for another.
  const bool borrowed = !any_ && (any_ = network_.shared().responsive_broker());
  const Instant by =
      any_ && (borrowed || learnt_.size() > 1) ? deadline_ - time_left() / 2 : deadline_;
  if (!any_) {
    std::vector<BrokerAddress> candidates = bootstrap_;
    for (const BrokerAddress& broker : learnt_) {
      if (std::ranges::count(bootstrap_, broker) == 0) candidates.push_back(broker);
    }
    any_ = network_.first_ready(candidates, deadline_);
  }
  try {
    Reply reply = exchange(*any_, request, by);
    network_.shared().set_responsive_broker(any_);
    return reply;
  } catch (const RetriableError&) {
    any_.reset();
    network_.shared().set_responsive_broker(any_);
    throw;
  }
}

// Under KRaft any broker forwards the request, and the "controller" that Metadata names is one at
// random, perhaps a frozen one. So that one is asked only after a broker has refused to stand in.
Reply Session::ask_controller(const Request& request) {
  if (std::exchange(told_not_controller_, false)) {
    (void)metadata(std::vector<std::string>{});
    if (controller_) {
      Reply reply = ask(*controller_, request);
      any_ = controller_;  // The next request is likely to be the controller's too.
      return reply;
    }
  }
  return ask_any(request);
}

Metadata Session::metadata(const std::optional<std::vector<std::string>>& topics,
                           std::map<std::string, std::string>* refused) {
  MetadataReply reply = ask_any(wire::metadata(topics)).read(read_metadata);
  Metadata& found = reply.metadata;
  if (found.brokers.empty()) {
    any_.reset();
    network_.shared().set_responsive_broker(any_);
    throw RetriableError(
        fmt::format("Kafka at {} lists no live broker; it may be starting.", cluster_.address()));
  }
  learnt_.clear();
  controller_.reset();
  for (const BrokerMetadata& broker : found.brokers) {
    if (learnt_.size() < kLearntBrokers) learnt_.push_back({broker.host, broker.port});
    if (broker.id == reply.controller) controller_ = {broker.host, broker.port};
  }
  if (!topics) return std::move(found);

  const std::set<std::string_view> wanted(topics->begin(), topics->end());
  std::erase_if(found.topics, [&](const auto& topic) { return !wanted.contains(topic.name); });
  for (const auto& [topic, status] : reply.failed_topics) {
    if (is_absent(status) || !wanted.contains(topic)) continue;
    try {
      check(status, {"describe topic " + topic, "Describe", AclResource::kTopic, topic});
    } catch (const std::runtime_error& error) {
      if (refused == nullptr || status.retriable()) throw;
      (*refused)[topic] = error.what();
    }
  }
  return std::move(found);
}

BrokerAddress Session::coordinator(const std::string& group, const Purpose& purpose) {
  const auto found = ask_any(find_coordinator(group)).read(read_coordinator);
  check(found.status, purpose);
  return {found.value.host, found.value.port};
}

void Session::check(const Status& status, const Purpose& purpose) {
  if (status.ok()) return;
  told_not_controller_ = status.code == Code::kNotController;
  try {
    throw_if_failed(cluster_, status, purpose);
  } catch (const RetriableError& error) {
    // A fetch waits for a topic to reach its broker, but whoever changes one has named it wrongly.
    if (status.code == Code::kUnknownTopic) throw std::runtime_error(error.what());
    throw;
  }
}

}  // namespace weir::kafka::wire
