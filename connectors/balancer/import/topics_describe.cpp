// kafka-topics --describe, as every Kafka since 0.8 prints it.
#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/import/readers.h"
#include "connectors/balancer/model/placement_constraints.h"

namespace weir::balancer::input {
namespace {

constexpr std::string_view kFirstField = "Topic:";
constexpr std::array<std::string_view, 2> kTwoWordNames{"Adding Replicas:", "Removing Replicas:"};
constexpr std::string_view kSaveAgain = "Save the whole output of `kafka-topics --describe` again.";

// The length of the "Name:" that `text` starts with, or 0.
std::size_t name_length(std::string_view text) {
  if (text[0] < 'A' || text[0] > 'Z') return 0;
  for (const std::string_view name : kTwoWordNames) {
    if (text[0] == name[0] && text.starts_with(name)) return name.size();
  }
  const auto letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto end = std::ranges::find_if_not(text, letter);
  return end != text.end() && *end == ':' ? end - text.begin() + 1 : 0;
}

// A line's fields, found by their names, since pasting turns tabs into any number of spaces.
class Fields {
 public:
  void parse(std::string_view line) {
    fields_.clear();
    std::size_t value_start = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
      if (at > 0 && line[at - 1] != ' ' && line[at - 1] != '\t') continue;
      const std::size_t length = name_length(line.substr(at));
      if (length == 0) continue;
      if (at > 0) fields_.back().second = line.substr(value_start, at - value_start);
      value_start = at + length;
      fields_.emplace_back(line.substr(at, length - 1), line.substr(value_start));
      at = value_start - 1;
    }
  }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const {
    const auto found = std::ranges::find(fields_, name, &Field::first);
    return found == fields_.end() ? std::nullopt : std::optional(trim(found->second));
  }

  [[nodiscard]] bool is_two_lines() const {
    return std::ranges::count(fields_, "Topic", &Field::first) > 1;
  }

 private:
  using Field = std::pair<std::string_view, std::string_view>;
  std::vector<Field> fields_;
};

// The line from its first field on. Text before that, such as a time stamp, is passed over only
// where the rest is unmistakable, since log lines mention topics too.
std::string_view data_of(std::string_view line) {
  const std::size_t start = line.find(kFirstField);
  if (start == kNotFound || line.starts_with('#')) return {};
  const std::string_view data = line.substr(start);
  const bool sure = data.find("Isr:") != kNotFound || data.find("PartitionCount:") != kNotFound;
  return start == 0 || sure ? data : std::string_view();
}

void read_constraints(std::string_view configs, TopicFact& fact) {
  const std::string key = fmt::format("{}=", kConstraintsSetting);
  const std::size_t at = configs.find(key);
  if (at == kNotFound) return;
  Topic topic;
  set_placement_constraints(configs.substr(at + key.size()), topic);
  fact.constrained = topic.constrained;
  fact.observers = topic.observers;
}

// A list's items have commas between them too, and no "=".
void read_throttles(const std::vector<std::string>& configs, TopicFact& fact) {
  std::string key;
  for (const std::string& piece : configs) {
    const std::size_t equals = piece.find('=');
    if (equals != kNotFound) key = piece.substr(0, equals);
    const std::string item = equals == kNotFound ? piece : piece.substr(equals + 1);
    if (!key.ends_with(".replication.throttled.replicas") || item.empty()) continue;
    std::string& list = fact.throttles[key];
    list += (list.empty() ? "" : ",") + item;
  }
}

class DescribeReader {
 public:
  explicit DescribeReader(Facts& facts) : facts_(facts) {}

  void read(const Line& line) {
    line_ = line.number;
    const std::string_view data = data_of(line.text);
    if (data.empty()) {
      if (found() && line.ends_file && kFirstField.starts_with(line.text)) wrong("it is cut off");
      return;
    }
    fields_.parse(data);
    if (fields_.is_two_lines()) wrong("several lines are joined into one");
    const std::string_view name = required("Topic");
    if (!is_topic_name(name)) wrong(fmt::format("{} is not a topic name", excerpt(name)));
    Seen& topic = topics_[name];
    topic.deleted |= fields_.find("MarkedForDeletion") == "true";
    if (fields_.find("PartitionCount")) {
      read_header(name, topic);
    } else {
      read_partition(name, topic, line.ends_file);
    }
  }

  [[nodiscard]] bool found() const { return !topics_.empty(); }

  void finish() {
    // --topics-with-overrides prints only headers.
    if (topics_.size() > 1 && partition_lines_ == 0) return;
    for (const auto& [name, topic] : topics_) {
      if (topic.deleted) {
        facts_.warnings.push_back(
            fmt::format("{}: topic {} is being deleted, and is left out.", facts_.source, name));
      }
      if (!topic.count) {
        facts_.coverage = Coverage::kFiltered;
        continue;
      }
      line_ = topic.line;
      const bool all = std::cmp_equal(topic.partitions.size(), *topic.count) &&
                       (topic.partitions.empty() || *topic.partitions.rbegin() < *topic.count);
      if (all) continue;
      wrong(fmt::format("topic {} has {}, but the file lists {}, so it is cut off or filtered",
                        name, count_of(*topic.count, "partition"),
                        std::cmp_equal(topic.partitions.size(), *topic.count)
                            ? "other numbers"
                            : std::to_string(topic.partitions.size())));
    }
  }

 private:
  struct Seen {
    std::optional<std::int32_t> count;
    std::size_t line = 0;
    std::set<std::int32_t> partitions;
    std::int32_t observers = 0;
    bool deleted = false;
  };

  [[noreturn]] void wrong(std::string_view cause) const {
    refuse(facts_.source, line_, fmt::format("{}. {}", cause, kSaveAgain));
  }

  [[nodiscard]] std::string_view required(std::string_view name) const {
    const auto value = fields_.find(name);
    if (!value) wrong(fmt::format("the line has no \"{}:\", so it is cut off or wrapped", name));
    return *value;
  }

  [[nodiscard]] std::int32_t number(std::string_view name, std::string_view text) const {
    const auto value = to_index(text);
    if (!value) wrong(fmt::format("{} is {}, not a whole number", name, excerpt(text)));
    return *value;
  }

  [[nodiscard]] BrokerList brokers(std::string_view name) const {
    const std::string_view text = fields_.find(name).value_or("");
    auto list = to_brokers(text);
    if (!list) wrong(fmt::format("{} is {}, not a list of broker ids", name, excerpt(text)));
    return std::move(*list);
  }

  void read_header(std::string_view name, Seen& seen) {
    const std::int32_t count = number("PartitionCount", required("PartitionCount"));
    if (seen.count && seen.count != count) {
      wrong(fmt::format("topic {} has {} here but {} on line {}", name,
                        count_of(count, "partition"), *seen.count, seen.line));
    }
    seen.count = count;
    seen.line = line_;
    TopicFact topic{.name = std::string(name), .line = line_};
    const std::vector<std::string> configs = split_list(fields_.find("Configs").value_or(""));
    read_throttles(configs, topic);
    // Values have commas too, but no piece of one looks like these settings.
    for (const std::string_view config : configs) {
      constexpr std::string_view kMinIsr = "min.insync.replicas=";
      if (config.starts_with(kMinIsr)) {
        topic.min_isr = number("min.insync.replicas", config.substr(kMinIsr.size()));
        if (topic.min_isr == 0) wrong("min.insync.replicas is 0, which Kafka does not allow");
      }
      topic.unclean_election |= to_lower(config) == "unclean.leader.election.enable=true";
    }
    read_constraints(fields_.find("Configs").value_or(""), topic);
    if (!seen.deleted) facts_.topics.push_back(std::move(topic));
  }

  void read_partition(std::string_view name, Seen& seen, bool ends_file) {
    Partition partition{.index = number("Partition", required("Partition"))};
    if (const std::string_view leader = required("Leader"); leader != "none" && leader != "-1") {
      partition.leader = BrokerId{number("Leader", leader)};
    }
    (void)required("Replicas");
    (void)required("Isr");
    partition.replicas = brokers("Replicas");
    partition.isr = brokers("Isr");
    partition.adding = brokers("Adding Replicas");
    partition.removing = brokers("Removing Replicas");
    partition.offline = brokers("Offline");  // These two are Confluent's.
    const auto observers = static_cast<std::int32_t>(brokers("Observers").size());
    if (observers > seen.observers) {
      seen.observers = observers;
      facts_.topics.push_back(
          {.name = std::string(name), .constrained = true, .observers = observers});
    }
    if (fields_.find("Adding Replicas")) (void)required("Removing Replicas");
    if (ends_file) check_last_line(name, partition);
    has_elr_ = fields_.find("LastKnownElr").has_value();
    ++partition_lines_;
    seen.partitions.insert(partition.index);
    if (!seen.deleted) add_placement(facts_, {std::string(name), std::move(partition), line_});
  }

  // Editors drop the last line end too, so its lack alone proves nothing.
  void check_last_line(std::string_view name, const Partition& partition) {
    if (has_elr_ || fields_.find("Elr")) {
      (void)required("LastKnownElr");
    } else if (partition.isr->size() < partition.replicas.size()) {
      facts_.warnings.push_back(fmt::format(
          "{}: the file has no last line end, so the in-sync list of {}-{} may be cut off.",
          place(facts_.source, line_), name, partition.index));
    }
  }

  Facts& facts_;
  Fields fields_;
  std::map<std::string_view, Seen> topics_;
  std::size_t line_ = 0;
  std::size_t partition_lines_ = 0;
  bool has_elr_ = false;
};

}  // namespace

bool read_topics_describe(std::span<const Line> lines, Facts& facts) {
  DescribeReader reader(facts);
  for (const Line& line : lines) reader.read(line);
  reader.finish();
  // Topic ids came after the marks of a running move.
  facts.shows_moves = reader.found() && std::ranges::any_of(lines, [](const Line& line) {
                        return line.text.find("TopicId:") != kNotFound ||
                               line.text.find("Adding Replicas:") != kNotFound;
                      });
  return reader.found();
}

}  // namespace weir::balancer::input
