// A plugin that needs no Kafka. Its tasks log what happens to them, and show the fault that a
// datastream's `echo.fault` names for as long as the file `echo.while` exists.
// With `echo.cooperative` they share the host's pool.

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <thread>
#include <utility>

#include "config/files.h"
#include "config/text.h"
#include "framework/api/mutex.h"
#include "weir/entry_point.h"
#include "weir/errors.h"
#include "weir/lease.h"
#include "weir/log.h"
#include "weir/metrics.h"
#include "weir/registry.h"

namespace weir {
namespace {

constexpr Key kFault{.name = "echo.fault",
                     .type = KeyType::kChoice,
                     .choices = "slow-validate,fail-prepare,hang-prepare,throw,throw-int,hang"};
constexpr Key kWhile{.name = "echo.while"};
constexpr Key kNote{.name = "echo.note"};
constexpr Key kCooperative{.name = "echo.cooperative", .type = KeyType::kBoolean};
constexpr Key kSeed{.name = "seeded.file"};

constexpr std::array kBuckets{1.0, 10.0};
constexpr Metric kStarts{.name = "weir_echo_starts_total",
                         .kind = MetricKind::kCounter,
                         .dotted = "starts",
                         .aggregate = true,
                         .help = "Tasks started."};
constexpr Metric kSizes{.name = "weir_echo_name_bytes",
                        .kind = MetricKind::kHistogram,
                        .dotted = "nameBytes",
                        .buckets = kBuckets,
                        .help = "Lengths of names."};

bool faulty(const Datastream& stream, std::string_view fault) {
  const Settings metadata(stream.metadata);
  return metadata.text(kFault) == fault && access(metadata.text(kWhile).c_str(), F_OK) == 0;
}

void hang_if(const Datastream& stream, std::string_view fault) {
  if (faulty(stream, fault)) log::info(fmt::format("echo: {} of {}", fault, stream.name));
  while (faulty(stream, fault)) std::this_thread::sleep_for(Millis{20});
}

class EchoTask final : public Task {
 public:
  EchoTask(Datastream stream, TaskContext& context)
      : stream_(std::move(stream)),
        context_(context),
        cooperative_(Settings(stream_.metadata).boolean(kCooperative)) {
    auto status = std::make_shared<TaskStatus>();
    status->lag = 7;
    status->partitions = {0, 1};
    context.publish(status);
    say(context.lease() ? fmt::format("runs in epoch {}", context.lease()->epoch()) : "runs");
  }

  void step(Instant now) override {
    if (cooperative_) next_step_ = now + Millis{1000};
    if (faulty(stream_, "throw")) throw std::runtime_error("the disk is on fire");
    if (faulty(stream_, "throw-int")) throw 42;
    hang_if(stream_, "hang");
    if (cooperative_) return;
    MutexLock lock(mutex_);
    changed_.wait(lock, [&] { return std::exchange(woken_, false); });
  }

  Instant next_step() const override { return next_step_; }

  void wake() override {
    const MutexLock lock(mutex_);
    woken_ = true;
    changed_.notify_one();
  }

  bool update(const Datastream& stream) override {
    const std::string note = Settings(stream.metadata).text(kNote);
    say("is told " + note);
    return note != "replace";
  }

  void stop(Instant) override { say("commits"); }

 private:
  void say(std::string_view what) {
    log::info(fmt::format("echo: {} {}", context_.task_name(), what));
  }

  const Datastream stream_;
  TaskContext& context_;
  const bool cooperative_;
  Instant next_step_ = Instant::min();
  Mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
};

std::string task_names(std::span<const TaskView> tasks, const HostView&) {
  std::vector<std::string> names;
  for (const TaskView& task : tasks) {
    if (!task.task_name.empty()) names.push_back(json_quote(task.task_name));
  }
  return fmt::format("[{}]", fmt::join(names, ","));
}

class Echo final : public Connector {
 public:
  Echo(Context& context, std::string name, bool singleton)
      : context_(context), name_(std::move(name)), singleton_(singleton) {}

  bool singleton() const override { return singleton_; }

  bool cooperative(const Datastream& stream) const override {
    return Settings(stream.metadata).boolean(kCooperative);
  }

  void validate(Datastream& stream, const Datastream* stored) override {
    hang_if(stream, "slow-validate");
    if (!stream.source.connection_string.starts_with("echo://")) {
      throw InputError("source.connectionString must start with echo://");
    }
    if (stored != nullptr) return;
    std::string& destination = stream.destination.connection_string;
    stream.metadata["system.IsUserManagedDestination"] = destination.empty() ? "false" : "true";
    if (destination.empty()) destination = "echo://out/" + stream.name;
  }

  void prepare(const Datastream& stream) override {
    if (faulty(stream, "fail-prepare")) throw RetriableError("the destination is away");
    hang_if(stream, "hang-prepare");
    log::info("echo: prepared " + stream.name);
  }

  std::unique_ptr<Task> make_task(const Datastream& stream, TaskContext& task) override {
    const MetricScope scope{name_, "EchoTask", stream.name};
    context_.metrics().open(kStarts, scope)->record(1);
    context_.metrics().open(kSizes, scope)->record(static_cast<double>(stream.name.size()));
    return std::make_unique<EchoTask>(stream, task);
  }

  std::vector<DiagQuery> queries() override {
    return {{.name = "state", .per_datastream = true, .answer = task_names},
            {.name = "by_host", .merge = DiagQuery::Merge::kJsonByHost, .answer = task_names},
            {.name = "joined", .merge = DiagQuery::Merge::kConcatenate, .answer = task_names}};
  }

  std::vector<StreamAction> actions() override {
    return {{.name = "note", .apply = [](Datastream& stream, std::string_view body) {
               stream.metadata[std::string(kNote.name)] = body;
             }}};
  }

 private:
  Context& context_;
  std::string name_;
  bool singleton_;
};

// A memory store that starts with the lines of a file, each a key, a space and a value.
std::shared_ptr<PersistedMap> open_seeded(const Properties& settings, std::string_view,
                                          StoreAccess) {
  std::shared_ptr<PersistedMap> map = make_memory_map();
  for (const auto& line : split_list(read_file(Settings(settings).text(kSeed)), '\n')) {
    const std::size_t space = line.find(' ');
    (void)map->put(line.substr(0, space), line.substr(space + 1), kAbsent);
  }
  return map;
}

Command say_command() {
  static constexpr Key kOutput{.name = "output", .letter = 'o', .help = "Where to."};
  static constexpr Key kLoud{.name = "loud", .type = KeyType::kBoolean, .letter = 'l'};
  static constexpr Key kMaxSize{
      .name = "maxSize", .type = KeyType::kSize, .fallback = "1KiB", .alias = "cap"};
  static constexpr Key kFail{.name = "fail", .type = KeyType::kChoice, .choices = "input,retry,no"};
  const auto run = [](Invocation& invocation) {
    const Settings& flags = invocation.flags();
    if (flags.text(kFail) == "input") throw InputError("bad input");
    if (flags.text(kFail) == "retry") throw RetriableError("away");
    fmt::print("{} output={} loud={} size={}\n", fmt::join(invocation.arguments(), ","),
               flags.text(kOutput), flags.boolean(kLoud), flags.integer(kMaxSize));
    for (const auto& [key, value] : with_prefix(invocation.context().settings(), "cluster.")) {
      fmt::print("{}={}\n", key, value);
    }
    return flags.given(kFail) ? ExitStatus::kAnswerIsNo : ExitStatus::kDone;
  };
  return {.name = "echo say",
          .arguments = "WORD [WORD]",
          .min_arguments = 1,
          .max_arguments = 2,
          .summary = "Says its arguments.",
          .example = "weir echo say hello",
          .flags = {kOutput, kLoud, kMaxSize, kFail, kBootstrapServerFlag, kCommandConfigFlag,
                    kOverrideFlag},
          .run = run};
}

void add(Registry& registry) {
  for (const bool singleton : {false, true}) {
    registry.add_connector(
        {.type = singleton ? "solo" : "echo",
         .make = [=](Context& context, const std::string& name, const Settings&) {
           return std::make_unique<Echo>(context, name, singleton);
         }});
  }
  registry.add_settings({.keys = {kSeed}});
  registry.add_store({.method = "seeded", .open = open_seeded});
  registry.add_command(say_command());
  registry.add_route(
      {.method = "GET", .path = "/echo/large", .handle = [](const Request&, const HostView&) {
         return Response{.content_type = "text/plain", .body = std::string(8 << 20, 'x')};
       }});
  registry.add_route({.method = "GET",
                      .path = "/echo/{datastream}/source",
                      .handle = [](const Request& request, const HostView& host) {
                        const auto stream = host.datastream(request.parameters.at("datastream"));
                        return Response{.body =
                                            json_quote(stream.value().source.connection_string)};
                      }});
}

}  // namespace
}  // namespace weir

WEIR_PLUGIN("echo", weir::add)
