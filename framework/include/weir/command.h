#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weir/context.h"
#include "weir/route.h"
#include "weir/settings.h"

namespace weir {

enum class ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2, kAnswerIsNo = 3 };

// A host inside a command's process. It stops when destroyed.
class EmbeddedHost {
 public:
  virtual ~EmbeddedHost() = default;
  [[nodiscard]] virtual std::string url() const = 0;

  // Answers as the HTTP server would. `target` is a path with its query.
  virtual Response call(std::string_view method, std::string_view target, std::string body) = 0;

  // Blocks until SIGINT or SIGTERM.
  virtual void wait_for_signal() = 0;
};

// One run of a command.
class Invocation {
 public:
  virtual ~Invocation() = default;

  [[nodiscard]] virtual const Settings& flags() const = 0;
  [[nodiscard]] virtual const std::vector<std::string>& arguments() const = 0;

  // Its settings come from the cluster flags below, where the command declares them.
  [[nodiscard]] virtual Context& context() = 0;

  // Whether standard output is a terminal that wants colour.
  [[nodiscard]] virtual bool colour() const = 0;

  // Returns once the host is ready. `settings` are as in a server.properties.
  [[nodiscard]] virtual std::unique_ptr<EmbeddedHost> start_host(const Properties& settings) = 0;

  // Asks the running host that the three host flags below name, and returns its reply as JSON text.
  // Throws the host's refusal: as an InputError where the request was at fault.
  [[nodiscard]] virtual std::string ask_host(std::string_view method, const std::string& target,
                                             const std::string& body) = 0;
};

struct Command {
  std::string_view name;       // "plan", or two words: "metrics publish".
  std::string_view arguments;  // For the usage line: "PLAN", "ID...".
  std::size_t min_arguments = 0;
  std::size_t max_arguments = 0;
  std::string_view summary;
  std::string_view example;
  Keys flags;
  std::function<ExitStatus(Invocation&)> run;
};

inline constexpr Key kBootstrapServerFlag{.name = "bootstrapServer",
                                          .placeholder = "HOST:PORT",
                                          .help = "Brokers of the cluster, comma-separated."};
inline constexpr Key kCommandConfigFlag{
    .name = "commandConfig",
    .placeholder = "FILE",
    .help = "Client settings for that cluster, as in Kafka's client.properties."};
inline constexpr Key kOverrideFlag{.name = "override",
                                   .placeholder = "KEY=VALUE",
                                   .repeatable = true,
                                   .help = "Sets one of the host's settings."};
inline constexpr Key kJsonFlag{
    .name = "json", .type = KeyType::kBoolean, .help = "Print JSON instead of text."};

inline constexpr Key kHostUrlFlag{
    .name = "url",
    .placeholder = "URL",
    .help = "The host. Default: WEIR_URL, or http://127.0.0.1:32311."};
inline constexpr Key kHostTokenFileFlag{
    .name = "tokenFile",
    .placeholder = "FILE",
    .help = "A file that holds the host's token. Default: the token in WEIR_TOKEN."};
inline constexpr Key kHostCaFileFlag{
    .name = "caFile",
    .placeholder = "FILE",
    .help = "Authorities to trust for https://, as PEM. Default: WEIR_CA_FILE, or the system's."};

}  // namespace weir
