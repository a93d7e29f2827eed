#include "connectors/balancer/executor/event_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/metrics/epoch_fence.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostQueued = 10'000;  // Beyond it the oldest are dropped.
constexpr Millis kEventTimeout = 5s;
constexpr Millis kCloseTimeout = 2s;
constexpr Millis kEventBackoff = 1s;
constexpr Millis kRetention = std::chrono::days{30};

}  // namespace

void ensure_event_topic(kafka::Admin& admin, const std::string& topic) {
  try {
    admin.create_topic({.name = topic,
                        .configs = {{"cleanup.policy", "delete"},
                                    {"retention.ms", std::to_string(kRetention.count())}}},
                       {{"retention.ms", kafka::Leeway::kOptional}});
  } catch (const kafka::UnsupportedRequest& error) {
    log::debug(error.what());  // Sending tells whether it exists.
  }
}

bool event_topic_was_used(kafka::Admin& admin, const std::string& topic) {
  try {
    const kafka::Metadata metadata = admin.metadata({topic});
    if (metadata.topics.empty()) return false;
    auto configs = admin.topic_configs({topic}, {"retention.ms"});
    const kafka::ConfigValue& retention = configs[topic]["retention.ms"];
    if (retention.set_on_topic && retention.value == std::to_string(kRetention.count())) {
      return true;
    }
    const auto ends = admin.offsets(metadata, kafka::OffsetKind::kLatest, kEventTimeout);
    if (ends.size() < metadata.topics.front().partitions.size()) {
      throw RetriableError(fmt::format("topic {} has a partition that does not answer", topic));
    }
    return std::ranges::any_of(ends, [](const auto& end) { return end.second > 0; });
  } catch (const kafka::UnsupportedRequest&) {
    return false;
  }
}

EventLog::EventLog(TopicAddress address, std::string datastream, std::int64_t epoch)
    : address_(std::move(address)),
      datastream_(std::move(datastream)),
      epoch_(std::to_string(epoch)),
      admin_(address_.cluster, kEventTimeout),
      producer_(address_.cluster, {}) {
  background_.emplace([this] { return run(); }, [this] { admin_.cancel(); });
}

EventLog::~EventLog() {
  background_.reset();
  try {
    if (problem().empty()) send(kCloseTimeout);
  } catch (const std::exception& error) {
    log::warning(fmt::format("{}: its last events are lost: {}", datastream_, error.what()));
  }
}

void EventLog::add(std::string event) {
  const MutexLock lock(mutex_);
  if (queue_.size() == kMostQueued) queue_.pop_front();
  queue_.push_back(std::move(event));
  background_->run_soon();
}

std::string EventLog::problem() const {
  const MutexLock lock(mutex_);
  return problem_;
}

Millis EventLog::run() {
  std::string problem;
  try {
    if (!sending_.empty()) ensure_event_topic(admin_, address_.topic);
    send(kEventTimeout);
  } catch (const std::exception& error) {
    problem = fmt::format("cannot write events to {}: {}", address_.topic, error.what());
  }
  const MutexLock lock(mutex_);
  problem_ = std::move(problem);
  return problem_.empty() && !queue_.empty() ? Millis{} : kEventBackoff;
}

void EventLog::send(Millis timeout) {
  if (sending_.empty()) {
    const MutexLock lock(mutex_);
    sending_.swap(queue_);
  }
  if (sending_.empty()) return;
  const Header header{kEpochHeader, epoch_};
  for (const std::string& event : sending_) {
    producer_.send(
        {.topic = address_.topic, .key = datastream_, .value = event, .headers = {&header, 1}});
  }
  producer_.flush(timeout);
  sending_.clear();
}

}  // namespace weir::balancer
