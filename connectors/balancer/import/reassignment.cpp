// kafka-reassign-partitions: the JSON of --generate and --execute, and the lines of --list.
#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/import/json_readers.h"
#include "connectors/balancer/import/readers.h"

namespace weir::balancer::input {
namespace {

Placement read_reassignment_entry(Element entry) {
  Placement placement{.topic = std::string(as_topic_name(member(entry, "topic")))};
  Partition& partition = placement.partition;
  partition.index = as_index(member(entry, "partition"));
  for (const Element id : as_list(member(entry, "replicas"))) {
    partition.replicas.push_back(as_broker_id(id));
  }
  const auto dirs = find_member(entry, "log_dirs");
  if (!dirs) return placement;
  for (const Element dir : as_list(*dirs)) {
    if (std::ranges::any_of(as_text(dir), [](unsigned char c) { return c < ' '; })) {
      refuse_value(dir, "the path has a control character. Save the file again.");
    }
    partition.log_dirs.emplace_back(as_text(dir) == "any" ? "" : as_text(dir));
  }
  if (partition.log_dirs.size() != partition.replicas.size()) {
    refuse_value(*dirs, "it is not as long as \"replicas\". Give a directory or \"any\" for each.");
  }
  if (std::ranges::all_of(partition.log_dirs, &std::string::empty)) partition.log_dirs.clear();
  return placement;
}

// "orders-0: replicas: 3,1,2. adding: 3. removing: 2."
std::optional<Placement> read_move(const Line& line) {
  const std::size_t colon = line.text.find(':');
  const auto name = to_partition_name(line.text.substr(0, colon));
  if (!name || !line.text.ends_with('.')) return std::nullopt;
  Placement move{std::string(name->topic), {.index = name->index}, line.number};
  for (const std::string_view field : split_list(line.text.substr(colon + 1), '.')) {
    const std::size_t end = field.find(':');
    if (end == kNotFound) return std::nullopt;
    const std::string_view key = field.substr(0, end);
    auto brokers = to_brokers(trim(field.substr(end + 1)));
    if (!brokers) return std::nullopt;
    if (key == "replicas") {
      move.partition.replicas = std::move(*brokers);
    } else if (key == "adding") {
      move.partition.adding = std::move(*brokers);
    } else if (key == "removing") {
      move.partition.removing = std::move(*brokers);
    }
  }
  return move.partition.reassigning() ? std::optional(std::move(move)) : std::nullopt;
}

}  // namespace

bool read_reassignment_list(std::span<const Line> lines, Facts& facts) {
  const Line* title = nullptr;
  bool idle = false;
  for (const Line& line : lines) {
    if (line.text == "Current partition reassignments:") title = &line;
    idle |= line.text == "No partition reassignments found.";
    const std::size_t colon = line.text.find(": replicas:");
    const std::string_view name = line.text.substr(0, line.text.find(':'));
    const bool started = title != nullptr && line.ends_file && to_partition_name(name);
    if (!started && (colon == kNotFound || !to_partition_name(line.text.substr(0, colon))))
      continue;
    auto move = read_move(line);
    if (!move) {
      refuse(facts.source, line.number,
             "the line is not a whole reassignment. Save the output of "
             "`kafka-reassign-partitions --list` again.");
    }
    add_placement(facts, std::move(*move));
  }
  if (title != nullptr && facts.placements.empty()) {
    refuse(facts.source, title->number,
           "no reassignment follows the title, so the file is cut off. Save it again.");
  }
  facts.coverage = Coverage::kMovesOnly;
  facts.shows_moves = true;
  return idle || !facts.placements.empty();
}

Title title_of(const Sections& sections, const JsonBlock& block) {
  const bool first = &block == sections.blocks.data();
  const bool last = &block == &sections.blocks.back();
  const auto says = [&](std::size_t from, std::size_t to, std::string_view words) {
    return std::ranges::any_of(
        std::span(sections.lines).subspan(from, to - from),
        [&](const Line& line) { return line.text.find(words) != kNotFound; });
  };
  const std::size_t above = first ? 0 : (&block - 1)->lines_before;
  const std::size_t below = last ? sections.lines.size() : (&block + 1)->lines_before;
  if (says(above, block.lines_before, "Proposed partition reassignment")) return Title::kProposed;
  if (!says(above, block.lines_before, "Current partition replica assignment")) return Title::kNone;
  return says(block.lines_before, below, "Save this to use as") ? Title::kRollback
                                                                : Title::kCurrent;
}

bool is_assignment(Element root) {
  const auto partitions = find_member(root, "partitions");
  return partitions && partitions->is_array();
}

bool read_assignment(Element root, Title title, Facts& facts) {
  if (!is_assignment(root)) return false;
  if (title == Title::kProposed || find_member(root, "plan")) {
    refuse_value(
        root,
        "this is a plan, which does not say where the replicas are now. Give the output of "
        "`kafka-topics --describe` or `weir snapshot`.");
  }
  require_version(root, 1);
  for (const Element entry : as_list(member(root, "partitions"))) {
    add_placement(facts, read_reassignment_entry(entry));
    const auto observers = find_member(entry, "observers");  // Confluent's.
    if (!observers || as_list(*observers).size() == 0) continue;
    facts.topics.push_back({.name = facts.placements.back().topic,
                            .constrained = true,
                            .observers = static_cast<std::int32_t>(as_list(*observers).size())});
  }
  if (title == Title::kRollback) {
    facts.warnings.push_back(fmt::format(
        "{} has the replicas from before a reassignment was started; they have probably moved.",
        facts.source));
  }
  return true;
}

std::string find_reassignment(std::string text, std::string_view source) {
  const Sections sections = split_sections(text, source);
  const JsonBlock* wanted = nullptr;
  const JsonBlock* other = nullptr;
  for (const JsonBlock& block : sections.blocks) {
    bool is_log = false;
    if (sections.blocks.size() > 1) {
      read_json(block, source, [&](Element root) { is_log = is_log_record(root); });
    }
    if (is_log) continue;
    if (title_of(sections, block) == Title::kCurrent) {
      other = &block;
    } else if (wanted == nullptr) {
      wanted = &block;
    } else {
      refuse(source, block.line,
             fmt::format("a second JSON object follows the one on line {}. Keep only the "
                         "reassignment that you mean.",
                         wanted->line));
    }
  }
  if (wanted != nullptr) return wanted->in_place();
  if (other != nullptr) {
    refuse(source, other->line,
           "the current assignment is here, but no proposed one, so the file is cut off. To go "
           "back to this assignment, remove the title above it.");
  }
  if (sections.lines.empty()) refuse(source, 0, "the file is empty. Give a reassignment file.");
  refuse(source, sections.lines.front().number,
         fmt::format("it starts with {} and has no JSON object. Give a reassignment file.",
                     excerpt(sections.lines.front().text)));
}

}  // namespace weir::balancer::input
