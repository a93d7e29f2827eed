#pragma once

#include <memory>
#include <typeindex>

#include "connectors/kafka/net/metadata_cache.h"

namespace weir::kafka {

// weir's one client for a cluster and an identity. All tasks, producers and admin clients with the
// same connection settings share its connections, credentials and metadata. It has no thread of its
// own, and lasts while anyone holds it. Safe from any thread.
class ClusterClient : public std::enable_shared_from_this<ClusterClient> {
 public:
  // The process's client for these settings. Throws InputError for TLS settings that it cannot use.
  [[nodiscard]] static std::shared_ptr<ClusterClient> shared(const Cluster& cluster);

  ClusterClient(const Cluster& cluster, std::shared_ptr<wire::Network> network);

  [[nodiscard]] wire::Network& network() const { return *network_; }
  [[nodiscard]] const Clock& clock() const { return network_->clock(); }
  [[nodiscard]] MetadataCache& metadata() const { return *metadata_; }

  // A broker that has just answered, so that a new admin client need not try them all.
  [[nodiscard]] std::optional<BrokerAddress> responsive_broker() const;
  void set_responsive_broker(std::optional<BrokerAddress> broker);

  // The one `Part` of this client, for higher layers to share their requests through. It is made
  // from the client, and lasts while anyone holds it.
  template <typename Part>
  [[nodiscard]] std::shared_ptr<Part> part() {
    const MutexLock lock(mutex_);
    std::weak_ptr<void>& known = parts_[typeid(Part)];
    auto found = std::static_pointer_cast<Part>(known.lock());
    if (!found) known = found = std::make_shared<Part>(shared_from_this());
    return found;
  }

 private:
  const std::shared_ptr<wire::Network> network_;
  const std::shared_ptr<MetadataCache> metadata_;

  mutable Mutex mutex_;
  std::map<std::type_index, std::weak_ptr<void>> parts_ GUARDED_BY(mutex_);
  std::optional<BrokerAddress> responsive_ GUARDED_BY(mutex_);
  Instant responded_at_ GUARDED_BY(mutex_);
};

}  // namespace weir::kafka
