#include "connectors/kafka/config/security_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/placeholders.h"
#include "config/syntax.h"
#include "config/text.h"
#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/config/setting_reader.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kSourceStart = "security.source.";
constexpr const char* kSourceHashKey = "security.source.hash";

// The protocol is left out, since kafkassl:// sets it later.
std::string source_hash(const Properties& translated) {
  std::string all;
  for (const auto& [key, value] : only_security(translated)) {
    if (key == kSourceHashKey || key == "security.protocol") continue;
    all += fmt::format("{} {} {}", key, value.size(), value);
  }
  return std::to_string(std::hash<std::string>()(all));
}

// The key of the host's that a setting came from. A transport takes its own under "producer." too.
std::string host_key(const std::string& prefix, const Properties::value_type& setting) {
  std::string key = prefix + setting.first;
  return is_followed(key, setting.second) ? key : prefix + "producer." + setting.first;
}

}  // namespace

bool SecuritySource::has_placeholders() const {
  return std::ranges::any_of(
      given, [&](const auto& each) { return is_followed(host_key(prefix, each), each.second); });
}

Properties SecuritySource::read() const {
  Properties now = parse_settings_map(current_value(prefix, map), prefix);
  if (!file.empty()) {
    now = read_properties(file);
    if (setting_of(now, "bootstrap.servers") != file_servers) {
      throw InputError(fmt::format(
          "{}bootstrap.servers has changed, so the login may be another cluster's. Restart weir.",
          label));
    }
  }
  for (const auto& each : given) {
    now[each.first] = current_value(host_key(prefix, each), each.second);
  }
  return only_security(std::move(now));
}

void SecuritySource::attach_to(Properties& translated) const {
  if (translated.contains(kFromPipeKey)) return;
  translated = without_source(std::move(translated));
  // Settings with no security of their own must stay so, or they would displace another's.
  if (only_security(translated).empty()) return;
  Properties fields{{"label", label}, {"prefix", prefix},
                    {"file", file},   {"servers", file_servers},
                    {"map", map},     {"protocol", setting_of(translated, "security.protocol")}};
  for (const auto& [key, value] : given) fields["given." + key] = value;
  for (const auto& [key, value] : fields) translated[std::string(kSourceStart) + key] = value;
  translated[kSourceHashKey] = source_hash(translated);
}

std::optional<SecuritySource> SecuritySource::of(const Properties& translated) {
  if (setting_of(translated, kSourceHashKey) != source_hash(translated)) return std::nullopt;
  Properties fields = with_prefix(translated, kSourceStart);
  return SecuritySource{.label = fields["label"],
                        .prefix = fields["prefix"],
                        .given = with_prefix(fields, "given."),
                        .file = fields["file"],
                        .file_servers = fields["servers"],
                        .map = fields["map"],
                        .protocol = fields["protocol"]};
}

Properties parse_settings_map(std::string_view text, const std::string& setting) {
  Properties map;
  for (const std::string& pair : split_list(text, ';')) {
    const auto [name, value] = parse_assignment(pair, "each item of " + setting);
    map[name] = value;
  }
  return map;
}

Properties without_source(Properties translated) {
  std::erase_if(translated, [](const auto& each) { return each.first.starts_with(kSourceStart); });
  return translated;
}

}  // namespace weir::kafka
