#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/admin/admin.h"

namespace re2 {
class RE2;
}

namespace weir::kafka {

// The topics that a source names: one, or those that an RE2 pattern matches whole. A pattern never
// matches an internal topic, nor one whose name starts with two underscores.
class TopicSelector {
 public:
  TopicSelector(std::string text, bool is_pattern);  // Throws InputError.

  [[nodiscard]] bool selects(const std::string& topic) const;

  // The cluster's metadata, with the selected topics alone.
  [[nodiscard]] Metadata look_up(Admin& admin) const;

  // What to say when there are none.
  [[nodiscard]] std::string none_at(const Cluster& cluster) const;

 private:
  std::string text_;
  std::shared_ptr<const re2::RE2> pattern_;
};

}  // namespace weir::kafka
