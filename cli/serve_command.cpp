#include <dlfcn.h>
#include <fmt/format.h>
#include <mimalloc.h>

#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/service.h"
#include "config/invisible.h"
#include "config/placeholders.h"
#include "config/text.h"
#include "framework/host/datastream_json.h"
#include "framework/host/host_keys.h"
#include "framework/host/host_settings.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir {
namespace {

constexpr Key kPortFlag{.name = "port",
                        .type = KeyType::kInteger,
                        .max = kHttpPortKey.max,
                        .help = "The HTTP port; 0 picks a free one. Default: httpPort, or 32311."};
constexpr Key kBalanceFlag{
    .name = "balance",
    .type = KeyType::kBoolean,
    .help =
        "Monitor the --bootstrap-server cluster, and publish plans for it to its topic weir-plans. "
        "This moves no data."};
constexpr Key kCheckFlag{.name = "check",
                         .type = KeyType::kBoolean,
                         .help = "Print the effective settings and exit, connecting to nothing."};

constexpr Millis kLoadRetry{2'000};
constexpr Millis kBalancerWait{15'000};
constexpr Millis kStartupPoll{50};

Keys serve_flags() {
  return {kBootstrapServerFlag, kCommandConfigFlag, kPortFlag,
          kOverrideFlag,        kBalanceFlag,       kCheckFlag};
}

// "kafka://BROKERS/" for the cluster to balance.
std::string balanced_cluster(const Properties& settings) {
  const auto found = settings.find(kDefaultBrokersKey);
  if (found == settings.end()) {
    throw InputError("--balance needs the cluster to balance. Add --bootstrap-server HOST:PORT.");
  }
  std::vector<std::string> brokers = split_list(found->second);
  for (std::string& broker : brokers) broker.erase(0, broker.rfind('/') + 1);  // PLAINTEXT://
  return fmt::format("kafka://{}/", fmt::join(brokers, ","));
}

Properties serve_settings(const Invocation& invocation) {
  const Settings& flags = invocation.flags();
  Properties settings;
  if (!invocation.arguments().empty()) {
    const std::string& file = invocation.arguments().front();
    const Properties written = read_unfilled_properties(file);
    settings = native_settings(fill_placeholders(written, file));
    follow_placeholders(native_settings(written), settings);
  }
  settings = settings_from_flags(serve_flags(), flags, std::move(settings));
  if (flags.given(kPortFlag)) settings[std::string(kHttpPortKey.name)] = flags.text(kPortFlag);
  const auto names = settings.find(kConnectorNamesKey.name);
  if (flags.boolean(kBalanceFlag) && names != settings.end() && !names->second.empty()) {
    names->second += ",collector,balancer,monitor";
  }
  return settings;
}

// Kafka may start later than the host.
void load_with_retries(Service& service) {
  for (;;) {
    try {
      return service.load();
    } catch (const RetriableError& error) {
      log::error(fmt::format("cannot load the state, and will try again: {}", error.what()));
      std::this_thread::sleep_for(kLoadRetry);
    }
  }
}

Datastream stored(Service& service, const std::string& name) {
  const Response reply = service.call("GET", "/datastream/" + name, "");
  return reply.status == 200 ? datastream_from_json(parse_json(reply.body, name)) : Datastream{};
}

// Creates a datastream named after its connector. One that exists keeps its owner's changes.
void deploy(Service& service, const std::string& name, const std::string& source,
            const std::string& destination) {
  const Datastream stream{.name = name,
                          .connector_name = name,
                          .source = {source},
                          .destination = {destination},
                          .metadata = {{std::string(kOwnerKey.name), "weir"}}};
  const Response reply = service.call("POST", "/datastream", json_text(datastream_to_json(stream)));
  if (reply.status == 201) return;
  if (reply.status == 409) {
    return log::info(fmt::format("datastream {} exists and is kept, reading {}", name,
                                 stored(service, name).source.connection_string));
  }
  const std::string message = fmt::format("--balance cannot create the datastream {}: {}", name,
                                          parse_json(reply.body, name).value("message", ""));
  if (reply.status == 400) throw InputError(message);
  throw std::runtime_error(message);
}

void deploy_balancing(Service& service, const std::string& cluster) {
  deploy(service, "balancer", cluster + "weir-metrics", cluster + "weir-plans");
  // The balancer's set-up makes topics, which the first round of metrics should already count.
  const Instant deadline = system_clock().now() + kBalancerWait;
  while (stored(service, "balancer").status == DatastreamStatus::kInitializing &&
         system_clock().now() < deadline) {
    if (await_signal(kStartupPoll)) return;
  }
  deploy(service, "collector", cluster + ".*", cluster + "weir-metrics");
  deploy(service, "monitor", cluster + "*", "");
}

// As a line of a properties file would have it.
std::string escaped(std::string_view text) {
  std::string out;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("${")) out += '$';
    if (text[at] == '\\' || text[at] == '\n' || text[at] == '\r') out += '\\';
    out += text[at] == '\n' ? 'n' : text[at] == '\r' ? 'r' : text[at];
  }
  return escape_invisible(std::move(out));
}

// The allocator would give a batch's pages back to the kernel just before the next one needs them.
void keep_freed_memory_a_moment() {
  constexpr long kDelayMs = 500;
#if MI_MALLOC_VERSION >= 212
  constexpr mi_option_t kDelay = mi_option_purge_delay;
#else
  constexpr mi_option_t kDelay = mi_option_decommit_delay;
#endif
  // A sanitizer brings another allocator.
  const auto set =
      reinterpret_cast<decltype(&mi_option_set)>(::dlsym(RTLD_DEFAULT, "mi_option_set"));
  if (set != nullptr) set(kDelay, kDelayMs);
}

ExitStatus serve(Catalog& catalog, const Invocation& invocation) {
  keep_freed_memory_a_moment();
  const Properties settings = serve_settings(invocation);
  const bool balance = invocation.flags().boolean(kBalanceFlag);
  const std::string cluster = balance ? balanced_cluster(settings) : "";
  Service service(catalog, settings);
  if (invocation.flags().boolean(kCheckFlag)) {
    for (const auto& [key, value] : service.effective_settings()) {
      fmt::print("{}={}\n", escaped(key), escaped(value));
    }
    return ExitStatus::kDone;
  }
  exit_on_signal();
  service.listen();
  log::info(fmt::format("loading the state; {}/ready says when that is done", service.url()));
  load_with_retries(service);
  catch_signals();
  if (balance) deploy_balancing(service, cluster);
  service.announce();
  service.wait_for_signal();
  return ExitStatus::kDone;
}

}  // namespace

void add_serve_command(Catalog& catalog) {
  catalog.add_settings(http_settings());
  catalog.add_settings(peer_settings());
  catalog.add_command(
      {.name = "serve",
       .arguments = "[FILE]",
       .max_arguments = 1,
       .summary = "Run a host for datastreams. FILE is a server.properties, weir's or Brooklin's.",
       .example = "weir serve --bootstrap-server localhost:9092 --balance",
       .flags = serve_flags(),
       .run = [&catalog](Invocation& invocation) { return serve(catalog, invocation); }});
}

}  // namespace weir
