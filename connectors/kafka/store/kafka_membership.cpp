#include "connectors/kafka/store/kafka_membership.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/rdkafka/group.h"
#include "connectors/kafka/store/store_settings.h"
#include "framework/api/mutex.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kClientPrefix = "weir-host-";
constexpr Millis kTick{1'000};
constexpr Millis kListTimeout{2'000};
constexpr Millis kMemberListMaxAge{3'000};
constexpr Millis kMetadataInterval{5'000};
constexpr Millis kRejoinPause{5'000};

// A member's client id carries its instance, which is how the leader tells who is there.
Cluster as_host(Cluster cluster, const StoreSettings& settings, std::string_view instance) {
  // What --command-config says of other consumers must not slow a failover.
  for (const char* key : {"session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms"}) {
    cluster.client.erase(key);
  }
  cluster.client = overlay(std::move(cluster.client), settings.consumer);
  cluster.client["partition.assignment.strategy"] = "roundrobin";
  cluster.client["client.id"] = fmt::format("{}{}", kClientPrefix, instance);
  return cluster;
}

class KafkaMembership final : public Membership {
 public:
  KafkaMembership(Cluster cluster, std::string topic, std::string group)
      : cluster_(std::move(cluster)),
        topic_(std::move(topic)),
        group_id_(std::move(group)),
        admin_(cluster_, kListTimeout),
        thread_([this] { run(); }) {}

  ~KafkaMembership() override {
    MutexLock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    woken_.notify_one();
    admin_.cancel();
    thread_.join();
  }

  View view() const override {
    const MutexLock lock(mutex_);
    View view = view_;
    // So a leader that was frozen or cut off does not act on what it last knew.
    if (system_clock().now() - listed_at_ > kMemberListMaxAge) view.members.clear();
    return view;
  }

 private:
  void run() {
    for (;;) {
      try {
        return run_member();
      } catch (const std::exception& error) {
        publish({.trouble = cannot_join(error.what())});
      }
      MutexLock lock(mutex_);
      if (woken_.wait_for(lock, kRejoinPause, [&]() REQUIRES(mutex_) { return stopping_; })) return;
    }
  }

  void run_member() {
    Group group(cluster_, group_id_, kMetadataInterval, [this] { wake(); });
    group.subscribe({topic_});
    View view;
    bool leading = false;
    while (await_event()) {
      while (const std::optional<GroupNews> news = group.poll()) {
        if (news->kind == GroupNews::Kind::kFailure) {
          // A member's passing fault would show until the next rebalance. One that lasts ends its
          // session, and is told then.
          if (!view.joined) view.trouble = cannot_join(news->cause);
          continue;
        }
        view = {.joined = news->kind == GroupNews::Kind::kAssigned};
        leading = std::ranges::count(news->partitions, 0, &TopicPartition::index) > 0;
        publish(view);
        group.release();
      }
      const Instant asked = system_clock().now();
      if (leading) list_members(view);
      publish(view, asked);
    }
  }

  void list_members(View& view) {
    view.members.clear();
    view.trouble.clear();
    try {
      for (const GroupMember& member : admin_.group_members(group_id_)) {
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

  void wake() {
    const MutexLock lock(mutex_);
    due_ = true;
    woken_.notify_one();
  }

  // False once it is time to leave.
  bool await_event() {
    MutexLock lock(mutex_);
    woken_.wait_for(lock, kTick, [&]() REQUIRES(mutex_) { return due_ || stopping_; });
    due_ = false;
    return !stopping_;
  }

  const Cluster cluster_;
  const std::string topic_;
  const std::string group_id_;
  Admin admin_;

  mutable Mutex mutex_;
  std::condition_variable woken_;
  bool due_ GUARDED_BY(mutex_) = false;
  bool stopping_ GUARDED_BY(mutex_) = false;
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
      as_host(store_cluster(host_settings, ""), settings, instance), settings.topic,
      fmt::format("weir-hosts-{}@{}", cluster, settings.topic));
}

}  // namespace weir::kafka
