#include "cli/invocation.h"

#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "cli/host_client.h"
#include "cli/service.h"
#include "framework/api/mutex.h"
#include "framework/host/host_settings.h"

namespace weir {
namespace {

class CommandInvocation final : public Invocation {
 public:
  CommandInvocation(Catalog& catalog, const Command& command, CommandLine line)
      : catalog_(catalog), command_(command), line_(std::move(line)) {}

  const Settings& flags() const override { return line_.flags; }
  const std::vector<std::string>& arguments() const override { return line_.arguments; }

  Context& context() override {
    const MutexLock lock(mutex_);
    if (!runtime_) {
      runtime_ = std::make_unique<Runtime>(catalog_, settings_from_flags(command_.flags, flags()));
    }
    return runtime_->context;
  }

  bool colour() const override {
    const char* refused = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    return isatty(STDOUT_FILENO) != 0 && (refused == nullptr || *refused == '\0') &&
           (terminal == nullptr || std::string_view(terminal) != "dumb");
  }

  std::unique_ptr<EmbeddedHost> start_host(const Properties& settings) override {
    auto service = std::make_unique<Service>(catalog_, native_settings(settings));
    service->listen();
    service->load();
    service->announce();
    return service;
  }

  std::string ask_host(std::string_view method, const std::string& target,
                       const std::string& body) override {
    return json_text(HostClient(flags()).ask(std::string(method), target, body));
  }

 private:
  Catalog& catalog_;
  const Command& command_;
  const CommandLine line_;
  Mutex mutex_;
  std::unique_ptr<Runtime> runtime_ GUARDED_BY(mutex_);
};

}  // namespace

ExitStatus invoke(Catalog& catalog, const Command& command, CommandLine line) {
  CommandInvocation invocation(catalog, command, std::move(line));
  return command.run(invocation);
}

}  // namespace weir
