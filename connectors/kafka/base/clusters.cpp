#include "connectors/kafka/base/clusters.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/placeholders.h"
#include "config/text.h"
#include "connectors/kafka/config/cluster_settings.h"
#include "connectors/kafka/config/security_source.h"
#include "connectors/kafka/config/setting_reader.h"
#include "framework/api/mutex.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kDefaultBlock = "default";
constexpr std::string_view kServersKey = "bootstrap.servers";

// These say who a client is or how it commits. A client.properties that other programs share may
// set them, but a cluster's block serves every client of weir's.
constexpr std::array kPerClientKeys{"group.id", "group.instance.id", "transactional.id",
                                    "enable.auto.commit"};

// Security settings are never mixed: half of one login and half of another is neither.
Properties with_security_of(Properties base, const Properties& top) {
  return overlay(without_security(std::move(base)), top);
}

std::optional<std::string> shared_broker(const std::vector<std::string>& first,
                                         const std::vector<std::string>& second) {
  const auto found = std::ranges::find_first_of(first, second, {}, to_lower, to_lower);
  return found == first.end() ? std::nullopt : std::optional(*found);
}

Cluster translate_block(const std::string& name, Properties entries) {
  const std::string prefix = fmt::format("cluster.{}.", name);
  SecuritySource source{.label = prefix, .prefix = prefix, .given = only_security(entries)};
  Properties written;
  if (const auto file = entries.extract("config")) {
    written = read_unfilled_properties(file.mapped());
    const Properties below = fill_placeholders(written, file.mapped());
    entries = overlay(below, entries);
    source.label = fmt::format("cluster {} ({}): ", name, file.mapped());
    source.file = file.mapped();
    source.file_servers = setting_of(below, kServersKey);
  }
  const auto servers = entries.extract(std::string(kServersKey));
  const std::string field =
      name == kDefaultBlock ? "--bootstrap-server" : prefix + std::string(kServersKey);
  if (!servers) {
    throw InputError(
        fmt::format("cluster {} has client settings but no brokers to use them with. Give {} too.",
                    name, field));
  }
  for (const char* key : kPerClientKeys) entries.erase(key);
  Cluster cluster{.brokers = parse_brokers(servers.mapped(), field),
                  .client = translate_client_settings(entries, source.label)};
  if (source.file.empty()) return cluster;
  if (can_read_again(source.file) && can_fill_again(written)) {
    source.attach_to(cluster.client);
  } else {
    cluster.client = without_source(std::move(cluster.client));
  }
  return cluster;
}

// A process reads a block once, so that a file which is being replaced cannot fail a later task.
// Its connections follow the secrets in it.
Cluster read_block(const std::string& name, const Properties& entries) {
  static struct {
    Mutex mutex;
    std::map<std::pair<std::string, Properties>, Cluster> blocks GUARDED_BY(mutex);
  } known;
  const MutexLock lock(known.mutex);
  const auto found = known.blocks.find({name, entries});
  if (found != known.blocks.end()) return found->second;
  return known.blocks[{name, entries}] = translate_block(name, entries);
}

std::map<std::string, Properties> group_by_block(const Properties& host_settings) {
  std::map<std::string, Properties> blocks;
  for (const auto& [key, value] : with_prefix(host_settings, "cluster.")) {
    const auto dot = key.find('.');
    if (dot == 0 || dot == std::string::npos) {
      throw InputError(
          fmt::format("cluster.{}: a cluster's setting is spelt cluster.<name>.<key>, as in "
                      "cluster.east.bootstrap.servers.",
                      key));
    }
    blocks[key.substr(0, dot)][key.substr(dot + 1)] = value;
  }
  return blocks;
}

void require_tls(Cluster& cluster) {
  cluster.client.try_emplace("security.protocol", "ssl");
  if (cluster.uses_tls()) return;
  throw InputError(fmt::format(
      "kafkassl:// asks for TLS, but the client settings for {} have security.protocol={}. Set it "
      "to SSL or SASL_SSL, or write kafka://.",
      cluster.address(), cluster.setting("security.protocol")));
}

}  // namespace

Clusters::Clusters(const Properties& host_settings) {
  for (const auto& [name, entries] : group_by_block(host_settings)) {
    blocks_.emplace(name, read_block(name, entries));
  }
  for (auto& [name, block] : blocks_) {
    for (auto& [other_name, other] : blocks_) {
      const auto broker = shared_broker(block.brokers, other.brokers);
      if (!broker || other_name == name || other_name == kDefaultBlock) continue;
      if (name != kDefaultBlock) {
        throw InputError(fmt::format(
            "cluster.{0}.{2} and cluster.{1}.{2} both list {3}, so a connection string could mean "
            "either. List each broker in one block.",
            name, other_name, kServersKey, *broker));
      }
      // --bootstrap-server names a cluster that has a block: they are one, and the flags win.
      const bool own_login = without_security(block.client).size() < block.client.size();
      block.client = own_login ? with_security_of(other.client, block.client)
                               : overlay(other.client, block.client);
      if (!own_login) block.brokers = other.brokers;
    }
  }
}

Cluster Clusters::resolve(const ConnectionString& where, const Properties& fallback) const {
  const decltype(blocks_)::value_type* match = nullptr;
  for (const auto& block : blocks_) {
    if (!shared_broker(where.brokers, block.second.brokers)) continue;
    if (match && !shared_broker(match->second.brokers, block.second.brokers)) {
      throw InputError(
          fmt::format("{} lists brokers of two clusters, {} and {}. Name the brokers of one.",
                      where.canonical(), match->first, block.first));
    }
    if (!match || block.first == kDefaultBlock) match = &block;
  }
  Cluster cluster{.brokers = where.brokers, .client = fallback};
  if (match) cluster = {match->second.brokers, with_security_of(fallback, match->second.client)};
  if (where.tls) require_tls(cluster);
  return cluster;
}

std::optional<Cluster> Clusters::named(std::string_view name) const {
  const auto found = blocks_.find(name);
  return found == blocks_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace weir::kafka
