#include "connectors/kafka/base/topic_selector.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "config/errors.h"
#include "config/text.h"

namespace weir::kafka {

TopicSelector::TopicSelector(std::string text, bool is_pattern) : text_(std::move(text)) {
  if (!is_pattern) {
    check_topic_name(text_, "source.connectionString");
    return;
  }
  pattern_ = std::make_shared<const RE2>(text_, RE2::Quiet);
  if (!pattern_->ok()) {
    throw InputError(fmt::format(
        "source.connectionString: {} is not an RE2 pattern: {}. Write .* for all topics, or a|b "
        "for two; RE2 has no look-ahead.",
        json_quote(text_), pattern_->error()));
  }
}

bool TopicSelector::selects(const std::string& topic) const {
  if (!pattern_) return topic == text_;
  return !topic.starts_with("__") && RE2::FullMatch(topic, *pattern_);
}

Metadata TopicSelector::look_up(Admin& admin) const {
  if (!pattern_) return admin.metadata({text_});
  Metadata metadata = admin.metadata();
  std::erase_if(metadata.topics,
                [&](const TopicMetadata& topic) { return topic.internal || !selects(topic.name); });
  return metadata;
}

std::string TopicSelector::none_at(const Cluster& cluster) const {
  if (!pattern_) return fmt::format("Kafka at {} has no topic {} yet", cluster.address(), text_);
  return fmt::format("no topic of Kafka at {} matches {}. Check the pattern and the Describe ACLs",
                     cluster.address(), json_quote(text_));
}

}  // namespace weir::kafka
