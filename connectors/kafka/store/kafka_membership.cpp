#include "connectors/kafka/store/kafka_membership.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/consumer/group_member.h"
#include "connectors/kafka/net/wakeup.h"
#include "connectors/kafka/store/store_settings.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kClientPrefix = "weir-host-";
constexpr Millis kTick{1'000};
constexpr Millis kListTimeout{2'000};
constexpr Millis kListLasts{3'000};
constexpr Millis kLeaveTimeout{2'000};
constexpr Millis kRejoinPause{5'000};

Cluster as_host(Cluster cluster, const StoreSettings& settings) {
  // What --command-config says of other consumers must not slow a failover.
  for (const char* key : {"session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms"}) {
    cluster.client.erase(key);
  }
  cluster.client = overlay(std::move(cluster.client), settings.consumer);
  cluster.client["partition.assignment.strategy"] = "roundrobin";
  cluster.client.emplace("heartbeat.interval.ms", "1000");
  return cluster;
}

class KafkaMembership final : public Membership {
 public:
  KafkaMembership(Cluster cluster, std::string topic, std::string group, std::string_view instance)
      : cluster_(std::move(cluster)),
        topic_(std::move(topic)),
        group_id_(std::move(group)),
        client_id_(fmt::format("{}{}", kClientPrefix, instance)),
        admin_(cluster_, kListTimeout),
        thread_([this] { run(); }) {}

  ~KafkaMembership() override {
    stopping_ = true;
    wakeup_.notify();
    admin_.cancel();
    thread_.join();
  }

  View view() const override {
    const MutexLock lock(mutex_);
    View view = view_;
    // So a leader that was frozen or cut off does not act on what it last knew.
    if (system_clock().now() - listed_at_ > kListLasts) view.members.clear();
    return view;
  }

 private:
  void run() {
    while (!stopping_) {
      try {
        return take_part();
      } catch (const std::exception& error) {
        publish({.trouble = cannot_join(error.what())});
      }
      if (!stopping_) wakeup_.wait(kRejoinPause);
    }
  }

  void take_part() {
    // The client id goes on the member's own requests, and the connections are the store's.
    const auto coordinator = std::make_shared<Coordinator>(ClusterClient::shared(cluster_),
                                                           cluster_, group_id_, client_id_);
    GroupMember group(coordinator, [this] { wakeup_.notify(); });
    group.subscribe({{topic_, 1}});
    View view;
    bool leading = false;
    for (; !stopping_; wakeup_.wait(kTick)) {
      while (const std::optional<RebalanceEvent> event = group.poll()) {
        if (event->kind == RebalanceEvent::Kind::kFailure) {
          // A member's passing fault would show until the next rebalance. One that lasts ends its
          // session, and is told then.
          if (!view.joined) view.trouble = cannot_join(event->cause);
          continue;
        }
        view = {.joined = event->kind == RebalanceEvent::Kind::kAssigned};
        leading = std::ranges::count(event->partitions, 0, &TopicPartition::index) > 0;
        publish(view);
        if (!view.joined) group.release();
      }
      const Instant asked = system_clock().now();
      if (leading) list_members(view);
      publish(view, asked);
    }
    // Otherwise the others would miss this host only after its session.
    group.leave();
    const Instant deadline = system_clock().now() + kLeaveTimeout;
    while (!group.has_left() && system_clock().now() < deadline) {
      wakeup_.wait(deadline - system_clock().now());
    }
  }

  void list_members(View& view) {
    view.members.clear();
    view.trouble.clear();
    try {
      for (const MemberDescription& member : admin_.group_members(group_id_)) {
        if (!member.client_id.starts_with(kClientPrefix)) continue;
        view.members.push_back(member.client_id.substr(kClientPrefix.size()));
      }
    } catch (const std::exception& error) {
      view.trouble =
          fmt::format("cannot list the hosts, so a dead one keeps its tasks: {}", error.what());
    }
  }

  static std::string cannot_join(std::string_view cause) {
    return fmt::format("cannot join the hosts' group, without which a host works only alone: {}",
                       cause);
  }

  void publish(const View& view, Instant listed_at = {}) {
    const MutexLock lock(mutex_);
    view_ = view;
    listed_at_ = listed_at;
  }

  const Cluster cluster_;
  const std::string topic_;
  const std::string group_id_;
  const std::string client_id_;  // It has the instance, by which the leader tells who is there.
  Admin admin_;

  Wakeup wakeup_;
  std::atomic<bool> stopping_ = false;
  mutable Mutex mutex_;  // Between the member's thread and the host's.
  View view_ GUARDED_BY(mutex_);
  Instant listed_at_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Membership> join_hosts(const Properties& host_settings, std::string_view cluster,
                                       std::string_view instance) {
  const StoreSettings settings = read_store_settings(host_settings);
  // With the topic, since hosts that keep their state apart are no cluster, whatever their name.
  return std::make_unique<KafkaMembership>(
      as_host(store_cluster(host_settings, ""), settings), settings.topic,
      fmt::format("weir-hosts-{}@{}", cluster, settings.topic), instance);
}

}  // namespace weir::kafka
