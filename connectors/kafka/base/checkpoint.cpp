#include "connectors/kafka/base/checkpoint.h"

#include <fmt/format.h>

#include <stdexcept>

#include "config/text.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kMark = "weir/";
constexpr std::int64_t kVersion = 1;

// Another tool's commit does not say whether it came before an order or after it.
constexpr std::int64_t kOrderOutranksOthersMs = 3'600'000;

bool is_due(const ResetOrder& order, const StartFacts& facts) {
  if (ids_differ(order.topic_id, facts.topic_id)) return false;
  if (facts.stamp) return order.time_ms > facts.stamp->reset_ms;
  return !facts.committed || facts.now_ms - order.time_ms < kOrderOutranksOthersMs;
}

}  // namespace

std::string encode(const Stamp& stamp, std::int64_t offset) {
  std::string text = fmt::format("{}{} source={} cluster={} topic={} reset={}", kMark, kVersion,
                                 stamp.source_topic_id, stamp.destination_cluster_id,
                                 stamp.destination_topic_id, stamp.reset_ms);
  if (stamp.term.leads_to(offset)) {
    text += fmt::format(" epoch={} from={}", stamp.term.epoch, stamp.term.from);
  }
  return text;
}

std::optional<Stamp> decode_stamp(std::string_view metadata, std::int64_t offset) {
  if (!metadata.starts_with(kMark)) return std::nullopt;
  const std::vector<std::string> words = split_list(metadata, ' ');
  const auto version = to_integer(std::string_view(words.front()).substr(kMark.size()));
  if (!version) return std::nullopt;
  if (*version > kVersion) {
    throw std::runtime_error(fmt::format(
        "a newer weir committed its offset, in format {}. Upgrade this host", *version));
  }
  const auto field = [&](std::string_view name) {
    for (const std::string& word : words) {
      if (word.starts_with(name)) return word.substr(name.size());
    }
    return std::string();
  };
  const Term term{static_cast<std::int32_t>(to_integer(field("epoch=")).value_or(-1)),
                  to_integer(field("from=")).value_or(offset), offset};
  return Stamp{.source_topic_id = field("source="),
               .destination_cluster_id = field("cluster="),
               .destination_topic_id = field("topic="),
               .reset_ms = to_integer(field("reset=")).value_or(0),
               .term = term.leads_to(offset) ? term : Term{}};
}

Start choose_start(const StartFacts& facts) {
  Start start{.stamp = facts.stamp.value_or(Stamp{})};
  const std::string& earlier_id =
      facts.committed ? start.stamp.source_topic_id : facts.earlier_topic_id;
  const bool anew = ids_differ(earlier_id, facts.topic_id);
  start.stamp.source_topic_id = facts.topic_id;
  if (facts.order) start.stamp.reset_ms = std::max(start.stamp.reset_ms, facts.order->time_ms);

  if (facts.order && is_due(*facts.order, facts)) {
    start.offset = facts.order->offset;
    start.stamp.destination_cluster_id.clear();
    start.stamp.destination_topic_id.clear();
    start.stamp.term = {};
  } else if (anew) {
    start.topic_made_anew = true;
    start.otherwise = facts.reset;
    start.stamp.term = {};
  } else {
    start.offset = facts.committed ? facts.committed : facts.start_offset;
  }
  return start;
}

}  // namespace weir::kafka
