#include "connectors/kafka/store/state_topic_watch.h"

#include <fmt/core.h>

#include <utility>

#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kInterval{1'000};

// One broker may not have heard of a new topic yet.
constexpr int kMissesForLoss = 3;

}  // namespace

StateTopicWatch::StateTopicWatch(const Cluster& cluster, const StoreSettings& settings,
                                 std::string topic_id, Found found)
    : loss_message_(fmt::format("the {} {} on {} was deleted. {}", settings.noun, settings.topic,
                                cluster.address(), settings.after_deletion)),
      topic_(settings.topic),
      topic_id_(std::move(topic_id)),
      found_(std::move(found)),
      admin_(cluster),
      background_([this] { return run(); }, [this] { admin_.cancel(); }) {}

std::string StateTopicWatch::loss() const {
  const MutexLock lock(mutex_);
  return loss_;
}

Millis StateTopicWatch::run() {
  if (!std::exchange(started_, true)) return kInterval;  // Most commands have ended by then.
  try {
    check();
  } catch (const std::exception& error) {
    log::debug(error.what());  // Reads and writes report an outage.
  }
  return kInterval;
}

void StateTopicWatch::check() {
  const Metadata metadata = admin_.metadata({topic_});
  const bool exists = !metadata.topics.empty();
  const std::string id = exists ? metadata.topics.front().id : "";
  if (topic_id_.empty() && misses_ < kMissesForLoss) topic_id_ = id;
  // Without ids, a topic that is back after it was missed is a new one.
  const bool same = exists && (id.empty() ? misses_ < kMissesForLoss : id == topic_id_);
  if (same) {
    misses_ = 0;
  } else {
    misses_ = exists ? kMissesForLoss : std::min(misses_ + 1, kMissesForLoss);
  }
  const std::string loss = misses_ == kMissesForLoss ? loss_message_ : "";
  MutexLock lock(mutex_);
  const bool changed = std::exchange(loss_, loss) != loss;
  lock.unlock();
  if (changed && !loss.empty()) log::error(loss);
  if (same) found_(admin_, metadata);
}

}  // namespace weir::kafka
