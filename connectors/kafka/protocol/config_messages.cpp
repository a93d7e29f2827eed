#include "connectors/kafka/protocol/fields.h"
#include "connectors/kafka/protocol/messages.h"

namespace weir::kafka::wire {
namespace {

constexpr Api kDescribeConfigs{"DescribeConfigs", 32, 1, 4, 4};
constexpr Api kIncrementalAlterConfigs{"IncrementalAlterConfigs", 44, 0, 1, 1};

void read_config_entry(Reader& in, TopicConfig& config) {
  constexpr std::int8_t kSetOnTopic = 1;
  constexpr std::int8_t kSetOnBroker = 2;
  std::string name = in.string();
  std::optional<std::string> value = in.nullable_string();
  in.boolean();  // Read-only.
  const std::int8_t source = in.int8();
  in.boolean();     // Sensitive, and then without a value.
  in.structs([&] {  // Synonyms.
    in.string();
    in.string();
    in.int8();
  });
  if (in.version() >= 3) {  // Type and documentation.
    in.int8();
    in.string();
  }
  if (value)
    config[std::move(name)] = {std::move(*value), source == kSetOnTopic, source == kSetOnBroker};
}

void write_edits(Writer& out, const ConfigEdits& edits) {
  out.structs(edits, [&](const ConfigEdit& edit) {
    out.string(edit.key);
    out.int8(static_cast<std::int8_t>(edit.op));
    out.string(edit.value);
  });
}

}  // namespace

Request describe_configs(ConfigOwner kind, std::vector<std::string> names,
                         std::vector<std::string> keys) {
  return {kDescribeConfigs, [kind, names = std::move(names), keys = std::move(keys)](Writer& out) {
            out.structs(names, [&](const std::string& name) {
              out.int8(static_cast<std::int8_t>(kind));
              out.string(name);
              keys.empty() ? out.null_array() : out.strings(keys);
            });
            out.boolean(false);                          // No synonyms.
            if (out.version() >= 3) out.boolean(false);  // No documentation.
          }};
}

std::map<std::string, Result<TopicConfig>> read_configs(Reader& in) {
  skip_throttle_time(in);
  std::map<std::string, Result<TopicConfig>> results;
  in.structs([&] {
    Result<TopicConfig> result{read_status(in)};
    in.int8();  // The kind of owner.
    std::string name = in.string();
    in.structs([&] { read_config_entry(in, result.value); });
    results[std::move(name)] = std::move(result);
  });
  return results;
}

Request edit_configs(ConfigOwner kind, std::map<std::string, ConfigEdits> edits, bool dry_run) {
  return {kIncrementalAlterConfigs, [kind, edits = std::move(edits), dry_run](Writer& out) {
            out.structs(edits, [&](const auto& owner) {
              out.int8(static_cast<std::int8_t>(kind));
              out.string(owner.first);
              write_edits(out, owner.second);
            });
            out.boolean(dry_run);
          }};
}

std::map<std::string, Status> read_config_edits(Reader& in) {
  skip_throttle_time(in);
  std::map<std::string, Status> results;
  in.structs([&] {
    Status status = read_status(in);
    in.int8();  // The kind of owner.
    results[in.string()] = std::move(status);
  });
  return results;
}

}  // namespace weir::kafka::wire
