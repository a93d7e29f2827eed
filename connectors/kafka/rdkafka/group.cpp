#include "connectors/kafka/rdkafka/group.h"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr int kQueryTimeoutMs = 5000;

std::span<rd_kafka_topic_partition_t> items(const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<std::size_t>(list->cnt)};
}

PartitionList list_of(const std::vector<TopicPartition>& partitions, std::int64_t offset) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const auto& [topic, index] : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), index)->offset = offset;
  }
  return list;
}

rd_kafka_resp_err_t first_error(rd_kafka_resp_err_t overall,
                                const rd_kafka_topic_partition_list_t* list) {
  for (const rd_kafka_topic_partition_t& item : items(list)) {
    if (overall == RD_KAFKA_RESP_ERR_NO_ERROR) overall = item.err;
  }
  return overall;
}

Cluster as_member(Cluster cluster) {
  // The cooperative protocols hang or lose the assignment in librdkafka before 2.10.
  cluster.client.erase("group.protocol");
  cluster.client.erase("group.instance.id");  // All of a stream's tasks would share it.
  std::string& strategy = cluster.client["partition.assignment.strategy"];
  if (strategy != "range") strategy = "roundrobin";
  std::string& client_id = cluster.client["client.id"];
  if (!client_id.starts_with(Group::kClientPrefix)) {
    client_id =
        fmt::format("{}{}{}", Group::kClientPrefix, client_id.empty() ? "" : "-", client_id);
  }
  return cluster;
}

ClientOptions member_options(const Cluster& cluster, const std::string& id,
                             Millis metadata_interval) {
  // A member that hangs holds up a rebalance for this long, and a sound one polls every second.
  const std::int64_t max_poll_ms =
      std::max<std::int64_t>(60'000, to_integer(cluster.setting("session.timeout.ms")).value_or(0));
  return {.defaults = {{"heartbeat.interval.ms", "1000"},
                       {"max.poll.interval.ms", std::to_string(max_poll_ms)},
                       {"session.timeout.ms", "10000"},
                       {"topic.metadata.refresh.interval.ms",
                        std::to_string(std::min<Millis>(metadata_interval, 1h).count())}},
          .fixed = {{"group.id", id}, {"enable.auto.commit", "false"}},
          .configure = [](rd_kafka_conf_t* conf) {
            rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_REBALANCE);
          }};
}

// librdkafka mends these by itself, and the source's metadata tells whether it is reachable.
bool is_routine(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return true;
    default:
      return false;
  }
}

}  // namespace

Group::Group(const Cluster& cluster, std::string id, Millis metadata_interval,
             std::function<void()> wake)
    : id_(std::move(id)),
      wake_(std::move(wake)),
      client_(RD_KAFKA_CONSUMER, as_member(cluster),
              member_options(cluster, id_, metadata_interval)),
      queue_(rd_kafka_queue_get_consumer(client_.get())) {
  rd_kafka_poll_set_consumer(client_.get());
  call_on_news(queue_.get(), &wake_);
}

Group::~Group() {
  leave(system_clock().now() + 2s);
  call_on_news(queue_.get(), nullptr);
  if (commit_queue_) call_on_news(commit_queue_.get(), nullptr);
}

std::string Group::explain(rd_kafka_resp_err_t error,
                           const rd_kafka_topic_partition_list_t* list) const {
  std::string_view topic;
  for (const rd_kafka_topic_partition_t& item : items(list)) {
    if (topic.empty() || item.err == error) topic = item.topic;
  }
  return fmt::format("group {}: {}", id_, client_.explain(error, "Read", topic));
}

void Group::subscribe(const std::vector<std::string>& topics) {
  const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(topics.size())));
  for (const std::string& topic : topics) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  }
  const rd_kafka_resp_err_t error = topics.empty() ? rd_kafka_unsubscribe(client_.get())
                                                   : rd_kafka_subscribe(client_.get(), list.get());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw RetriableError("cannot join " + explain(error));
  joined_ = true;
}

std::optional<GroupNews> Group::poll() {
  while (const EventHandle event{rd_kafka_queue_poll(queue_.get(), 0)}) {
    if (auto news = describe(event.get())) return news;
  }
  return std::nullopt;
}

std::optional<GroupNews> Group::describe(rd_kafka_event_t* event) {
  const rd_kafka_resp_err_t error = rd_kafka_event_error(event);
  if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) {
    if (is_routine(error)) return std::nullopt;
    return GroupNews{.kind = GroupNews::Kind::kFailure, .cause = explain(error)};
  }
  if (rd_kafka_event_type(event) != RD_KAFKA_EVENT_REBALANCE) return std::nullopt;
  if (error != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    release_due_ = true;
    const bool lost = rd_kafka_assignment_lost(client_.get()) != 0;
    return GroupNews{.kind = lost ? GroupNews::Kind::kLost : GroupNews::Kind::kRevoked};
  }
  GroupNews news{.kind = GroupNews::Kind::kAssigned};
  for (const auto& item : items(rd_kafka_event_topic_partition_list(event))) {
    news.partitions.push_back({item.topic, item.partition});
  }
  // The group has given the partitions to this member, whether or not this client fetches them.
  rd_kafka_assign(client_.get(), list_of({}, 0).get());
  client_.forget_trouble();
  return news;
}

void Group::release() {
  if (std::exchange(release_due_, false)) rd_kafka_assign(client_.get(), nullptr);
}

void Group::leave(Instant deadline) {
  if (!std::exchange(joined_, false)) return;
  release();
  if (const ErrorHandle error{rd_kafka_consumer_close_queue(client_.get(), queue_.get())}) return;
  while (rd_kafka_consumer_closed(client_.get()) == 0 && system_clock().now() < deadline) {
    const EventHandle event(rd_kafka_queue_poll(queue_.get(), 20));
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) {
      rd_kafka_assign(client_.get(), nullptr);
    }
  }
}

void Group::commit(const CommittedOffsets& offsets) {
  const PartitionList list = list_of({}, 0);
  for (const auto& [partition, committed] : offsets) {
    auto* item =
        rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.index);
    item->offset = committed.offset;
    item->metadata = strdup(committed.metadata.c_str());  // The list frees it.
    item->metadata_size = committed.metadata.size();
  }
  // A queue of its own, so that a late answer to an earlier commit is not taken for this one's.
  if (commit_queue_) call_on_news(commit_queue_.get(), nullptr);
  commit_queue_.reset(rd_kafka_queue_new(client_.get()));
  call_on_news(commit_queue_.get(), &wake_);
  const rd_kafka_resp_err_t error =
      rd_kafka_commit_queue(client_.get(), list.get(), commit_queue_.get(), nullptr, nullptr);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw RetriableError("cannot commit to " + explain(error));
}

std::optional<std::string> Group::commit_outcome(Millis wait) {
  const EventHandle event(rd_kafka_queue_poll(commit_queue_.get(), timeout_ms(wait)));
  if (!event) return std::nullopt;
  const auto* list = rd_kafka_event_topic_partition_list(event.get());
  const rd_kafka_resp_err_t error = first_error(rd_kafka_event_error(event.get()), list);
  return error == RD_KAFKA_RESP_ERR_NO_ERROR ? "" : explain(error, list);
}

CommittedOffsets Group::committed(const std::vector<TopicPartition>& partitions) const {
  const PartitionList list = list_of(partitions, RD_KAFKA_OFFSET_INVALID);
  const rd_kafka_resp_err_t error =
      first_error(rd_kafka_committed(client_.get(), list.get(), kQueryTimeoutMs), list.get());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw RetriableError("cannot read the offsets of " + explain(error, list.get()));
  }
  CommittedOffsets offsets;
  for (const rd_kafka_topic_partition_t& item : items(list.get())) {
    if (item.offset < 0) continue;
    CommittedOffset& committed = offsets[{item.topic, item.partition}];
    committed.offset = item.offset;
    if (item.metadata != nullptr) {
      committed.metadata.assign(static_cast<const char*>(item.metadata), item.metadata_size);
    }
  }
  return offsets;
}

Millis Group::session_timeout() const {
  return Millis{std::stoll(client_.setting("session.timeout.ms"))};
}

}  // namespace weir::kafka
