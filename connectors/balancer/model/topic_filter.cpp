#include "connectors/balancer/model/topic_filter.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "weir/errors.h"

namespace weir::balancer {
namespace {

void set_matches(const Snapshot& snapshot, const std::string& item, bool value,
                 std::vector<bool>& selected) {
  if (const Topic* topic = snapshot.find_topic(item)) {
    selected[topic - snapshot.topics.data()] = value;
    return;
  }
  const RE2 pattern(item, RE2::Quiet);
  if (!pattern.ok()) {
    throw InputError(
        fmt::format("'{}' is neither a topic nor a valid pattern: {}. Patterns are regular "
                    "expressions over the whole name, such as 'orders.*'.",
                    item, pattern.error()));
  }
  for (std::size_t i = 0; i < selected.size(); ++i) {
    if (RE2::FullMatch(snapshot.topics[i].name, pattern)) selected[i] = value;
  }
}

}  // namespace

std::vector<bool> select_topics(const Snapshot& snapshot, const std::vector<std::string>& include,
                                const std::vector<std::string>& exclude) {
  std::vector<bool> selected(snapshot.topics.size(), include.empty());
  for (const std::string& item : include) set_matches(snapshot, item, true, selected);
  for (const std::string& item : exclude) set_matches(snapshot, item, false, selected);
  return selected;
}

}  // namespace weir::balancer
