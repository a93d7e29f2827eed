#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/admin/admin.h"
#include "weir/kafka/record_handler.h"

namespace re2 {
class RE2;
}

namespace weir::kafka {

// The topics that a source names: one, or those that an RE2 pattern matches whole. A pattern never
// matches an internal topic, nor one whose name starts with two underscores.
class TopicSelector {
 public:
  // A pattern matches those of `only_by_name` only if it spells them out. Throws InputError.
  TopicSelector(std::string text, bool is_pattern, std::set<std::string> only_by_name = {});

  // Throws InputError if the pattern has an alternative that can never select a topic.
  void refuse_impossible() const;

  [[nodiscard]] bool selects(const std::string& topic) const;
  [[nodiscard]] bool spells_out(const std::string& topic) const;

  [[nodiscard]] bool is_pattern() const { return pattern_ != nullptr; }

  // All that it can ever select; none if it has a wildcard, and needs a list of all topics.
  [[nodiscard]] std::set<std::string> fixed_topics() const;

  // The cluster's metadata, with the selected topics alone.
  [[nodiscard]] Metadata look_up(Admin& admin) const;

  // What to say when there are none.
  [[nodiscard]] std::string none_at(const Cluster& cluster) const;

  // The alternatives that select none of these topics, each with its cause.
  struct Unmatched {
    std::vector<std::string> names;
    std::vector<std::string> patterns;  // Their topics may be yet to come.
  };
  [[nodiscard]] Unmatched unmatched(const std::vector<SourceTopic>& selected,
                                    const Cluster& cluster) const;

 private:
  struct Alternative {
    std::string text;
    std::string name;   // If it has no wildcard.
    std::string fault;  // Why it can never select a topic.
    std::shared_ptr<const re2::RE2> pattern;
  };

  std::string text_;
  std::shared_ptr<const re2::RE2> pattern_;
  std::vector<Alternative> alternatives_;
  std::set<std::string> names_;
  std::set<std::string> only_by_name_;
};

}  // namespace weir::kafka
