#pragma once

#include <functional>
#include <memory>

#include "connectors/kafka/exact/map_store.h"
#include "connectors/kafka/failover/failover_state.h"
#include "connectors/kafka/mirror/copy_plan.h"

namespace weir::kafka {

// A copying datastream, with the way to both of its clusters. Making one connects to nothing.
struct CopiedStream {
  Datastream stream;
  std::string group_id;
  CopyPlan plan;
  TopicSelector topics;
  Cluster source;
  Cluster destination;
  std::shared_ptr<MapStore> maps;
  Transport* transport = nullptr;  // Not for a job that may outlast the host.
  FailoverKeys keys{group_id, stream.name};
};

// The consumer groups that `mirror.groups` selects: those that its RE2 pattern matches whole.
class GroupSelector {
 public:
  explicit GroupSelector(const Datastream& stream);  // Throws InputError.

  [[nodiscard]] bool is_set() const { return pattern_ != nullptr; }
  [[nodiscard]] bool selects(const std::string& group) const;

 private:
  std::shared_ptr<const re2::RE2> pattern_;
};

}  // namespace weir::kafka
