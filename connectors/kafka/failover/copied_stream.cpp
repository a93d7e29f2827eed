#include "connectors/kafka/failover/copied_stream.h"

#include <re2/re2.h>

#include "connectors/kafka/mirror/stream_keys.h"

namespace weir::kafka {

GroupSelector::GroupSelector(const Datastream& stream) {
  const Settings metadata(stream.metadata);
  const std::string text = metadata.text(kFollowedGroups);
  if (text.empty()) return;
  pattern_ = std::make_shared<const RE2>(text, RE2::Quiet);
  if (!pattern_->ok()) {
    metadata.refuse(kFollowedGroups,
                    "it must be a pattern such as billing|shop-.*: " + pattern_->error());
  }
}

bool GroupSelector::selects(const std::string& group) const {
  return pattern_ && RE2::FullMatch(group, *pattern_);
}

}  // namespace weir::kafka
