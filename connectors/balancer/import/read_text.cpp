// Tells the kinds of output in a file apart.
#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/import/json_readers.h"
#include "connectors/balancer/import/readers.h"

namespace weir::balancer::input {
namespace {

constexpr std::string_view kKinds =
    "weir reads the output of `weir snapshot`, `kafka-topics --describe`, `kafka-log-dirs "
    "--describe`, `kafka-broker-api-versions`, `kafka-reassign-partitions` and `kcat -L -J`, "
    "topicmappr's metrics, Cruise Control's capacity file, and Prometheus text.";

bool read_snapshot(Element root, const JsonBlock& block, Facts& facts) {
  if (const auto topic = first_item(root, "topics"); topic && find_member(*topic, "topic")) {
    refuse_value(
        root,
        "this is a list of topics to move, which says nothing about the cluster. Name topics with "
        "--topics, and give the output of `kafka-topics --describe`.");
  }
  const auto is_list = [&](std::string_view key) {
    return find_member(root, key) && member(root, key).is_array();
  };
  if (!is_list("brokers") && !is_list("topics")) return false;
  if (!first_item(root, "brokers") && !first_item(root, "topics")) {
    refuse_value(root, "it lists no brokers and no topics. Check the command that made it.");
  }
  facts = facts_of(parse_snapshot(block.in_place(), facts.source), facts.source);
  return true;
}

Facts read_any_json(Element root, const JsonBlock& block, Title title, const std::string& source) {
  Facts facts{.source = source};
  if (read_log_dirs(root, facts) || read_kcat_metadata(root, facts) ||
      read_assignment(root, title, facts) || read_capacity_file(root, facts) ||
      read_snapshot(root, block, facts) || read_topicmappr_metrics(root, facts)) {
    return facts;
  }
  const simdjson::dom::object members = as_object(root);
  if (members.size() == 0) {
    refuse_value(root, "the JSON object is empty. Check the command that made it.");
  }
  refuse_value(
      root,
      fmt::format("JSON that starts with the key {} is not a kind of file that weir knows. {}",
                  excerpt(members.begin().key()), kKinds));
}

void read_blocks(const Sections& sections, const std::string& source, std::vector<Facts>& all) {
  const bool has_current = std::ranges::any_of(sections.blocks, [&](const JsonBlock& block) {
    return title_of(sections, block) == Title::kCurrent;
  });
  for (const JsonBlock& block : sections.blocks) {
    const Title title = title_of(sections, block);
    read_json(block, source, [&](Element root) {
      if (is_log_record(root) || (title == Title::kProposed && has_current)) return;
      all.push_back(read_any_json(root, block, title, source));
    });
  }
}

// A banner promises data, so a file that ends after it is cut off or the command failed.
void check_banners(const Sections& sections, const std::string& source) {
  constexpr std::array<std::string_view, 4> kBanners{
      "Querying brokers for log directories", "Received log directory information",
      "Current partition replica assignment", "Proposed partition reassignment"};
  const std::size_t from = sections.blocks.empty() ? 0 : sections.blocks.back().lines_before;
  for (const Line& line : std::span(sections.lines).subspan(from)) {
    if (std::ranges::none_of(kBanners, [&](auto start) { return line.text.starts_with(start); })) {
      continue;
    }
    refuse(source, line.number,
           fmt::format("no JSON follows {}, so the file is cut off or the command failed. Run it "
                       "again.",
                       excerpt(line.text)));
  }
}

// Kafka's tools print a failure on standard output, after whatever they had found by then.
void check_failure(const Sections& sections, const std::string& source) {
  for (const Line& line : sections.lines) {
    if (!line.text.starts_with("Error while executing") &&
        !line.text.starts_with("Exception in thread \"main\"")) {
      continue;
    }
    refuse(source, line.number,
           fmt::format("the command that made this file failed: {}. Run it again.",
                       excerpt(line.text)));
  }
}

[[noreturn]] void refuse_unknown(const Sections& sections, const std::string& source) {
  if (sections.lines.empty() && sections.blocks.empty()) {
    refuse(source, 0, "the file is empty. Check that the command that made it succeeded.");
  }
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kNearMisses{{
      {"Metadata for ", "this is kcat's listing for people. Save `kcat -L -J` instead."},
      {"# TYPE ",
       "these metrics have no partition sizes, disk space or racks. Fetch those of the "
       "brokers' JMX exporter or node exporter."},
      {"kafka_topic_partition_",
       "kafka_exporter has no partition sizes. Give the output of "
       "`kafka-log-dirs --describe`."},
      {"kminion_",
       "kminion has no partition sizes. Give the output of `kafka-log-dirs --describe`."},
      {"<", "this is HTML or XML, perhaps an error page. Check the address that it came from."},
  }};
  for (const Line& line : sections.lines) {
    for (const auto& [start, cause] : kNearMisses) {
      if (line.text.starts_with(start)) refuse(source, line.number, cause);
    }
  }
  const auto data = std::ranges::find_if_not(sections.lines, is_log_line, &Line::text);
  if (data == sections.lines.end()) {
    refuse(source, sections.lines.empty() ? sections.blocks[0].line : sections.lines[0].number,
           "it has only log lines, so the command that made it failed. Run it again.");
  }
  refuse(source, data->number,
         fmt::format("{} does not start a kind of file that weir knows. {}", excerpt(data->text),
                     kKinds));
}

}  // namespace

std::vector<Facts> read_text(std::string text, const std::string& source,
                             const std::optional<Owner>& owner, LineReader also) {
  const Sections sections = split_sections(text, source);
  check_failure(sections, source);
  check_banners(sections, source);
  std::vector<Facts> all;
  read_blocks(sections, source, all);
  for (const auto read : {read_topics_describe, read_api_versions, read_reassignment_list, also}) {
    Facts facts{.source = source};
    if (read != nullptr && read(sections.lines, facts)) all.push_back(std::move(facts));
  }
  if (Facts facts{.source = source}; read_prometheus(sections.lines, owner, facts)) {
    all.push_back(std::move(facts));
  } else if (owner && !all.empty()) {
    refuse(
        source, 0,
        fmt::format("only Prometheus text takes a broker's id. Drop the \"{}=\".", owner->broker));
  }
  if (all.empty()) refuse_unknown(sections, source);
  return all;
}

}  // namespace weir::balancer::input
