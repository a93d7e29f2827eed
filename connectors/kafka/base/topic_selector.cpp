#include "connectors/kafka/base/topic_selector.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

// The pattern with an x for each byte of an escape, a class or a count, so that only syntax and
// plain characters remain.
std::string outline_of(std::string pattern) {
  static const RE2 kOpaque(
      R"((\\Q.*?(?:\\E|$)|\\[pPx]\{.*?\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\{\d*,?\d*\}))");
  re2::StringPiece rest = pattern;
  for (re2::StringPiece found; RE2::FindAndConsume(&rest, kOpaque, &found);) {
    std::fill_n(pattern.begin() + (found.data() - pattern.data()), found.size(), 'x');
  }
  return pattern;
}

void split_alternatives(const std::string& pattern, std::vector<std::string>& found) {
  const std::string outline = outline_of(pattern);
  int depth = 0;
  std::size_t from = 0;
  std::size_t first_close = std::string::npos;
  for (std::size_t at = 0; at < outline.size(); ++at) {
    depth += outline[at] == '(' ? 1 : outline[at] == ')' ? -1 : 0;
    if (depth == 0 && outline[at] == ')') first_close = std::min(first_close, at);
    if (depth > 0 || outline[at] != '|') continue;
    split_alternatives(pattern.substr(from, at - from), found);
    from = at + 1;
  }
  if (from > 0) return split_alternatives(pattern.substr(from), found);
  if (outline.starts_with('^')) return split_alternatives(pattern.substr(1), found);
  if (outline.ends_with('$'))
    return split_alternatives(pattern.substr(0, pattern.size() - 1), found);
  if (outline.starts_with('(') && first_close == outline.size() - 1) {
    const std::size_t opening = outline.starts_with("(?:") ? 3 : 1;
    return split_alternatives(pattern.substr(opening, first_close - opening), found);
  }
  if (!pattern.empty()) found.push_back(pattern);
}

// "a(b|c)" gives "ab" and "ac". Of several groups each is opened by itself, since a pattern seldom
// means that every combination exists.
std::vector<std::string> with_groups_opened(const std::vector<std::string>& alternatives) {
  static const RE2 kChoice(R"((\([^()]*\|[^()]*\)))");
  std::vector<std::string> opened;
  for (const std::string& each : alternatives) {
    const std::size_t count = opened.size();
    const std::string outline = outline_of(each);
    re2::StringPiece rest = outline;
    for (re2::StringPiece group; RE2::FindAndConsume(&rest, kChoice, &group);) {
      const auto from = static_cast<std::size_t>(group.data() - outline.data());
      const std::string before = outline.substr(0, from);
      const std::string after = each.substr(from + group.size());
      const bool nested = std::ranges::count(before, '(') > std::ranges::count(before, ')');
      if (nested || after.find_first_of("*+?{") == 0) continue;
      std::vector<std::string> branches;
      split_alternatives(each.substr(from, group.size()), branches);
      for (const std::string& branch : branches)
        opened.push_back(each.substr(0, from) + branch + after);
    }
    if (opened.size() == count) opened.push_back(each);
  }
  return opened;
}

std::string fault_of(const std::string& alternative) {
  static const RE2 kNeverInName(R"(([^\w.\-|()*+?^$:])(?:[^*?]|$))");
  if (std::string letter; RE2::PartialMatch(outline_of(alternative), kNeverInName, &letter)) {
    return fmt::format("no topic's name has a {}. Part the names with | alone, as in a|b|c",
                       json_quote(letter));
  }
  static const RE2 kInternal(R"(^__(?:[^*?{]|$))");
  return RE2::PartialMatch(alternative, kInternal)
             ? "a pattern never selects a topic whose name starts with __"
             : "";
}

std::string name_in(std::string alternative) {
  static const RE2 kPlain(R"((?:[\w.-]|\\[._-])+)");
  if (!RE2::FullMatch(alternative, kPlain)) return {};
  std::erase(alternative, '\\');
  return alternative;
}

}  // namespace

TopicSelector::TopicSelector(std::string text, bool is_pattern, std::set<std::string> only_by_name)
    : text_(std::move(text)), only_by_name_(std::move(only_by_name)) {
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
  // A flag such as (?i) reaches across alternatives, so they cannot be judged one by one.
  if (RE2::PartialMatch(outline_of(text_), R"(\(\?[^:])")) return;
  std::vector<std::string> parts;
  split_alternatives(text_, parts);
  parts = with_groups_opened(parts);
  for (const std::string& part : parts) {
    alternatives_.push_back(
        {part, name_in(part), fault_of(part), std::make_shared<const RE2>(part, RE2::Quiet)});
    names_.insert(alternatives_.back().name);
  }
}

void TopicSelector::refuse_impossible() const {
  for (const Alternative& each : alternatives_) {
    if (each.fault.empty()) continue;
    throw InputError(fmt::format("source.connectionString: {} can select no topic: {}.",
                                 json_quote(each.text), each.fault));
  }
}

bool TopicSelector::selects(const std::string& topic) const {
  if (!pattern_) return topic == text_;
  return !topic.starts_with("__") && (!only_by_name_.contains(topic) || spells_out(topic)) &&
         RE2::FullMatch(topic, *pattern_);
}

bool TopicSelector::spells_out(const std::string& topic) const {
  return !pattern_ || names_.contains(topic);
}

std::set<std::string> TopicSelector::fixed_topics() const {
  if (!pattern_) return {text_};
  static const RE2 kNames(R"((?:[\w|-]|\\[._-])+)");
  if (!RE2::FullMatch(text_, kNames)) return {};
  std::set<std::string> names = names_;
  std::erase_if(names, [&](const std::string& name) { return !selects(name); });
  return names;
}

Metadata TopicSelector::look_up(Admin& admin) const {
  if (!pattern_) return admin.metadata({text_});
  const std::set<std::string> names = fixed_topics();
  std::map<std::string, std::string> denied;  // A pattern does not see these.
  Metadata metadata =
      names.empty() ? admin.metadata() : admin.metadata({names.begin(), names.end()}, denied);
  std::erase_if(metadata.topics,
                [&](const TopicMetadata& topic) { return topic.internal || !selects(topic.name); });
  return metadata;
}

std::string TopicSelector::none_at(const Cluster& cluster) const {
  if (!pattern_) return fmt::format("Kafka at {} has no topic {} yet", cluster.address(), text_);
  return fmt::format("no topic of Kafka at {} matches {}. Check the pattern and the Describe ACLs",
                     cluster.address(), json_quote(text_));
}

TopicSelector::Unmatched TopicSelector::unmatched(const std::vector<SourceTopic>& selected,
                                                  const Cluster& cluster) const {
  Unmatched found;
  for (const Alternative& each : alternatives_) {
    const auto matches = [&](const SourceTopic& topic) {
      return RE2::FullMatch(topic.name, *each.pattern);
    };
    if (std::ranges::binary_search(selected, each.name, {}, &SourceTopic::name) ||
        std::ranges::any_of(selected, matches)) {
      continue;
    }
    if (!each.fault.empty()) {
      found.names.push_back(
          fmt::format("{} in the source selects no topic: {}", json_quote(each.text), each.fault));
    } else if (selected.empty()) {
      continue;  // none_at() says it.
    } else if (!each.name.empty()) {
      found.names.push_back(
          fmt::format("the source names topic {}, which Kafka at {} lacks, or hides for want of "
                      "the Describe ACL",
                      each.name, cluster.address()));
    } else {
      found.patterns.push_back(
          fmt::format("{} in the source matches no topic yet", json_quote(each.text)));
    }
  }
  return found;
}

}  // namespace weir::kafka
