// Prints as JSON everything that weir and its plugins declare, for scripts/reference.

#include <array>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/service.h"
#include "config/syntax.h"
#include "config/text.h"
#include "framework/host/host_keys.h"
#include "framework/host/host_metrics.h"
#include "framework/host/loader.h"
#include "weir/version.h"

namespace weir {
namespace {

using Described = nlohmann::ordered_json;

std::string_view name_of(KeyType type) {
  switch (type) {
    case KeyType::kText:
      return "text";
    case KeyType::kBoolean:
      return "boolean";
    case KeyType::kInteger:
      return "integer";
    case KeyType::kNumber:
      return "number";
    case KeyType::kFraction:
      return "fraction";
    case KeyType::kSize:
      return "size";
    case KeyType::kRate:
      return "rate";
    case KeyType::kDuration:
      return "duration";
    case KeyType::kChoice:
      return "choice";
    case KeyType::kList:
      return "list";
    case KeyType::kIdList:
      return "ids";
  }
  return {};
}

template <typename Rows, typename Describe>
Described each(const Rows& rows, Describe describe) {
  Described list = Described::array();
  for (const auto& row : rows) list.push_back(describe(row));
  return list;
}

Described key(const Key& row) {
  const auto bound = [](double value) {
    return std::isinf(value) ? Described() : Described(value);
  };
  return {
      {"name", row.name},      {"type", name_of(row.type)},    {"default", row.fallback},
      {"min", bound(row.min)}, {"max", bound(row.max)},        {"choices", split_list(row.choices)},
      {"alias", row.alias},    {"repeatable", row.repeatable}, {"help", row.help}};
}

Described flag(const Key& row) {
  Described described = key(row);
  described["name"] = "--" + flag_name(row.name);
  described["alias"] = row.alias.empty() ? "" : "--" + flag_name(row.alias);
  described["term"] = flag_term(row);
  return described;
}

Described metric(const Metric& row) {
  constexpr std::array kKinds{"counter", "gauge", "histogram"};
  return {{"name", row.name},
          {"kind", kKinds.at(static_cast<std::size_t>(row.kind))},
          {"dotted", row.dotted},
          {"help", row.help}};
}

Described command(const Command& row) {
  return {{"name", row.name},
          {"usage", usage(row)},
          {"summary", row.summary},
          {"example", row.example},
          {"flags", each(row.flags, flag)}};
}

Described route(const Route& row) {
  return {{"method", row.method},
          {"path", row.path},
          {"help", row.help},
          {"parameters", each(row.parameters, key)},
          {"request", row.sample_request},
          {"reply", row.sample_reply},
          {"status", row.status},
          {"anonymous", row.anonymous}};
}

constexpr auto kNamed = [](const auto& row) -> Described {
  return {{"name", row.name}, {"help", row.help}};
};

constexpr auto kOffered = [](const auto& offered) -> Described {
  const auto& factory = offered.factory;
  return {{"name", factory.type},
          {"help", factory.help},
          {"keys", each(factory.keys, key)},
          {"metadata", each(factory.metadata_keys, key)},
          {"metrics", each(factory.metrics, metric)}};
};

Described declarations() {
  Catalog catalog;
  add_serve_command(catalog);
  add_stream_commands(catalog);
  add_failover_commands(catalog);
  load_default_plugins(catalog);
  const Service service(catalog, {{std::string(kStoreMethodKey.name), "memory"}});

  Keys settings = host_keys();
  for (const SettingsGroup& group : catalog.settings()) settings = settings + group.keys;
  Described connectors = each(catalog.connectors(), kOffered);
  for (Described& connector : connectors) {
    const auto& hosted = service.host().connectors().at(connector["name"].get<std::string>());
    connector["queries"] = each(hosted.queries, kNamed);
    connector["actions"] = each(hosted.actions, kNamed);
  }
  return {{"version", version()},
          {"commands", each(catalog.commands(), command)},
          {"settings", each(settings, key)},
          {"instanceKeys", each(Keys{kTypeKey, kFactoryClassKey}, key)},
          {"connectorKeys", each(supervision_keys(), key)},
          {"metadata", each(stream_keys(), key)},
          {"metrics", each(host_metrics(), metric)},
          {"routes", each(service.routes(), route)},
          {"connectors", connectors},
          {"transports", each(catalog.transports(), kOffered)},
          {"serdes", each(catalog.serdes(), kOffered)}};
}

}  // namespace
}  // namespace weir

int main() { std::cout << weir::declarations().dump(1) << '\n'; }
