#include "connectors/kafka/audit/audit_command.h"

#include <fmt/format.h>

#include <cctype>
#include <nlohmann/json.hpp>
#include <thread>

#include "config/text.h"
#include "connectors/kafka/audit/audit.h"
#include "connectors/kafka/base/clusters.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr Key kSourceConfig{.name = "sourceConfig",
                            .placeholder = "FILE",
                            .help = "Client settings for SOURCE, as in Kafka's client.properties."};
constexpr Key kDestinationConfig{
    .name = "destinationConfig", .placeholder = "FILE", .help = "The same for DESTINATION."};

constexpr Millis kLongestPoll{1000};

// One line on a terminal, which is erased at the end.
class ProgressLine {
 public:
  explicit ProgressLine(bool terminal) : terminal_(terminal) {}
  ~ProgressLine() {
    if (terminal_) std::fputs("\r\x1b[K", stdout);
  }

  void show(const AuditProgress& progress) const {
    if (!terminal_ || progress.partitions == 0) return;
    fmt::print("\r\x1b[K{} of {}, {} read", progress.partitions_done,
               count_of(progress.partitions, "partition"),
               format_size(static_cast<double>(progress.bytes_read)));
    std::fflush(stdout);
  }

 private:
  bool terminal_;
};

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    result += std::isalnum(byte) != 0 || letter == '-' ? std::string(1, letter)
                                                       : fmt::format("%{:02X}", byte);
  }
  return result;
}

nlohmann::json audit_on_host(Invocation& invocation, const std::string& name) {
  const Settings& flags = invocation.flags();
  if (trim(name).empty()) throw InputError("a datastream's name cannot be empty.");
  if (name.starts_with("kafka://") || name.starts_with("kafkassl://")) {
    throw InputError("name the copy of that source too, as in kafka://west:9092/orders.");
  }
  for (const Key& flag : {kSourceConfig, kDestinationConfig}) {
    if (!flags.given(flag)) continue;
    throw InputError(
        fmt::format("{} is for SOURCE and DESTINATION. A datastream is audited with "
                    "its host's settings.",
                    flags.spelling(flag)));
  }
  const std::string path = fmt::format("/datastream/{}/audit", escaped(name));
  std::string query;
  for (const Key& key : AuditOptions::keys()) {
    if (!flags.given(key)) continue;
    const std::string value = key.type == KeyType::kList
                                  ? fmt::to_string(fmt::join(flags.list(key), ","))
                                  : flags.text(key);
    query += fmt::format("{}{}={}", query.empty() ? '?' : '&', key.name, escaped(value));
  }
  const auto ask = [&](std::string_view method, const std::string& target) {
    return nlohmann::json::parse(invocation.ask_host(method, target, ""));
  };
  const nlohmann::json number = ask("POST", path + query).at("number");

  const ProgressLine line(invocation.colour());
  for (Millis pause{20};; pause = std::min(2 * pause, kLongestPoll)) {
    std::this_thread::sleep_for(pause);
    const nlohmann::json entry = ask("GET", path);
    const nlohmann::json& last = entry.at("last");
    const nlohmann::json& running = entry.at("running");
    // One that has replaced this audit began later, but may have had other flags.
    if (!last.is_null() && last.at("number") == number) return last;
    if (entry.at("number") > number) {
      throw std::runtime_error("another audit of this datastream has taken this one's place.");
    }
    if (entry.at("number") < number) continue;  // Another host has answered, and has yet to hear.
    if (running.is_null()) {
      throw std::runtime_error("the audit was cancelled, or its host has stopped. Run it again.");
    }
    if (running.at("partitions").is_null()) continue;
    line.show({running.at("partitions"), running.at("partitionsDone"), running.at("bytesRead")});
  }
}

Cluster cluster_at(const ConnectionString& where, const Settings& flags, const Key& config,
                   const std::string& side) {
  Properties block{{fmt::format("cluster.{}.bootstrap.servers", side),
                    fmt::to_string(fmt::join(where.brokers, ","))}};
  if (flags.given(config)) block[fmt::format("cluster.{}.config", side)] = flags.text(config);
  return Clusters(block).resolve(where);
}

nlohmann::json audit_here(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const ConnectionString source = parse_connection_string(invocation.arguments()[0], "SOURCE");
  const ConnectionString destination =
      parse_connection_string(invocation.arguments()[1], "DESTINATION");
  std::string target = destination.topic;
  const bool is_prefix = target.ends_with('*');
  if (is_prefix) target.pop_back();
  check_topic_name(is_prefix ? target + 't' : target, "DESTINATION");
  if (!is_prefix)
    check_topic_name(source.topic, "SOURCE, with a DESTINATION that does not end in *");
  const AuditedCopy copy{cluster_at(source, flags, kSourceConfig, "source"),
                         cluster_at(destination, flags, kDestinationConfig, "destination"),
                         TopicSelector(source.topic, is_prefix), [&](const std::string& topic) {
                           return is_prefix ? target + topic : target;
                         }};
  copy.topics.refuse_impossible();
  const ProgressLine line(invocation.colour());
  return run_audit(copy, AuditOptions::read(flags),
                   [&](const AuditProgress& progress) {
                     line.show(progress);
                     return true;
                   })
      .to_json();
}

ExitStatus run_audit_command(Invocation& invocation) {
  const std::vector<std::string>& arguments = invocation.arguments();
  const nlohmann::json result =
      arguments.size() == 1 ? audit_on_host(invocation, arguments.front()) : audit_here(invocation);
  fmt::print("{}", invocation.flags().boolean(kJsonFlag)
                       ? result.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n'
                       : audit_report(result));
  if (result.at("verdict") == "equal") return ExitStatus::kDone;
  return result.at("verdict") == "different" ? ExitStatus::kAnswerIsNo : ExitStatus::kFailed;
}

}  // namespace

void add_audit_command(Registry& registry) {
  registry.add_command(
      {.name = "stream audit",
       .arguments = "NAME | SOURCE DESTINATION",
       .min_arguments = 1,
       .max_arguments = 2,
       .summary = "Compare a datastream's copy, or another tool's, with its source.",
       .example = "weir stream audit orders-mirror",
       .flags = AuditOptions::keys() + Keys{kSourceConfig, kDestinationConfig, kJsonFlag} +
                Keys{kHostUrlFlag, kHostTokenFileFlag, kHostCaFileFlag},
       .run = run_audit_command});
}

}  // namespace weir::kafka
