#pragma once

#include <functional>
#include <string>

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/base/periodic_thread.h"
#include "connectors/kafka/store/store_settings.h"
#include "framework/api/mutex.h"

namespace weir::kafka {

// Notices that the state topic is deleted, whether or not a new one has taken its name.
class StateTopicWatch {
 public:
  // Called on the watch's thread after each check that finds the topic, alone in the metadata.
  using Found = std::function<void(Admin&, const Metadata&)>;

  // With no `topic_id`, it is that of the first check.
  StateTopicWatch(const Cluster& cluster, const StoreSettings& settings, std::string topic_id,
                  Found found);

  // That the topic was deleted, and what to do; else empty. Safe from any thread.
  [[nodiscard]] std::string loss() const;

 private:
  Millis run();
  void check();

  const std::string loss_message_;
  const std::string topic_;
  std::string topic_id_;
  const Found found_;
  Admin admin_;
  bool started_ = false;
  int misses_ = 0;

  mutable Mutex mutex_;
  std::string loss_ GUARDED_BY(mutex_);
  PeriodicThread background_;
};

}  // namespace weir::kafka
