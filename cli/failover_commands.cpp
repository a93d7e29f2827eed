#include <fmt/chrono.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/host_client.h"
#include "cli/service.h"
#include "cli/stranded_file.h"
#include "cli/table.h"
#include "config/confirm.h"
#include "config/masking.h"
#include "config/shell.h"
#include "diag/uri.h"
#include "framework/host/host_keys.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr Key kSourcePartitionFlag{
    .name = "partition", .placeholder = "TOPIC-N", .help = "The source partition."};
constexpr Key kOffsetFlag{.name = "offset",
                          .type = KeyType::kInteger,
                          .placeholder = "OFFSET",
                          .help = "A consumer's offset there: that of the next record to read."};
constexpr Key kDestinationFlag{
    .name = kBootstrapServerFlag.name,
    .placeholder = kBootstrapServerFlag.placeholder,
    .help = "Brokers of the destination, to work on that without any host."};
constexpr Key kDryRunFlag{.name = "dryRun",
                          .type = KeyType::kBoolean,
                          .help = "Say what would happen, and change nothing."};
constexpr Key kYesFlag{
    .name = "yes", .type = KeyType::kBoolean, .letter = 'y', .help = "Do not ask first."};
constexpr Key kWaitFlag{.name = "timeout",
                        .type = KeyType::kDuration,
                        .fallback = "2m",
                        .help = "How long to wait for clients to stop and the copy to catch up."};
constexpr Key kStrandedFlag{
    .name = "stranded",
    .placeholder = "FILE",
    .help = "Where to save the records that only the old side has, if there are any."};

constexpr Millis kBetweenTries{200};
constexpr std::size_t kMostReasonsShown = 10;

// The routes of one datastream, on a running host or on one inside this process.
class StreamRoutes {
 public:
  StreamRoutes(Catalog& catalog, const Invocation& invocation)
      : name_(invocation.arguments().front()), path_(path_of(name_)), host_(invocation.flags()) {
    const Settings& flags = invocation.flags();
    Properties settings = settings_from_flags({kDestinationFlag, kCommandConfigFlag}, flags);
    if (settings.empty()) return;
    for (const Key& key : host_client_flags()) {
      if (flags.given(key))
        flags.refuse(key, "it is for a host, and --bootstrap-server needs none");
    }
    settings.emplace(kStoreMethodKey.name, "memory");
    settings.emplace(kLogLevelKey.name, "error");
    own_.emplace(catalog, settings).load_without_port();
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] HostClient& host() { return host_; }

  Response send(const std::string& method, const std::string& rest, const std::string& body = "") {
    return own_ ? own_->call(method, path_ + rest, body) : host_.send(method, path_ + rest, body);
  }

  Json ask(const std::string& method, const std::string& rest, const std::string& body = "") {
    return host_.accept(send(method, rest, body));
  }

 private:
  const std::string name_;
  const std::string path_;
  HostClient host_;
  std::optional<Service> own_;
};

ExitStatus translate(StreamRoutes& routes, const Settings& flags) {
  if (!flags.given(kSourcePartitionFlag) || !flags.given(kOffsetFlag)) {
    throw InputError("stream translate needs --partition TOPIC-N and --offset OFFSET.");
  }
  const Response reply =
      routes.send("GET", fmt::format("/translate?partition={}&offset={}",
                                     percent_encode(flags.text(kSourcePartitionFlag)),
                                     flags.integer(kOffsetFlag)));
  Json found;
  try {
    found = routes.host().accept(reply);
  } catch (const InputError& error) {
    if (reply.status != 409) throw;
    fmt::print(stderr, "weir: {}\n", error.what());
    return ExitStatus::kAnswerIsNo;
  }
  if (found.at("shared") == true) {
    fmt::print(stderr,
               "weir: other clients write to {}-{} too; this passes over their earlier records.\n",
               cell(found.at("topic")), cell(found.at("partition")));
  }
  fmt::print("{}\n", flags.boolean(kJsonFlag) ? json_text(found, 2) : cell(found.at("offset")));
  return ExitStatus::kDone;
}

void print_reasons(std::string_view label, const Json& reasons, std::size_t most = SIZE_MAX) {
  for (std::size_t at = 0; at < std::min(most, reasons.size()); ++at) {
    fmt::print("{}: {}\n", label, cell(reasons[at]));
  }
  if (reasons.size() > most) fmt::print("{}: {} more\n", label, reasons.size() - most);
}

// What the three commands share: a preview, the question, and calls until the host is done.
class Switch {
 public:
  Switch(StreamRoutes& routes, const Settings& flags, std::string action)
      : routes_(routes), flags_(flags), action_(std::move(action)) {}
  virtual ~Switch() = default;

  ExitStatus run() {
    const bool dry_run = flags_.boolean(kDryRunFlag);
    if (dry_run || !flags_.boolean(kYesFlag) || needs_preview()) {
      Json preview = routes_.ask("POST", '/' + action_ + "?dryRun=true");
      const bool possible = review(preview);
      const bool ends = dry_run || !possible;
      if (ends || (!flags_.boolean(kYesFlag) && !flags_.boolean(kJsonFlag))) print(preview);
      if (ends) {
        say(dry_run ? "a dry run, so nothing was changed" : "nothing was changed");
        return preview.at("problems").empty() ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
      }
      if (!flags_.boolean(kYesFlag) && !confirm(question(preview))) {
        say("nothing was changed");
        return ExitStatus::kAnswerIsNo;
      }
    }
    begin();
    const Json report = repeat();
    print(report);
    const bool done = report.at("done") == true;
    say(done ? outcome(report)
             : fmt::format("the {} is not done. Run this again to go on", action_));
    return done && report.at("problems").empty() ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
  }

 protected:
  [[nodiscard]] virtual bool needs_preview() const { return false; }

  // Whether to go ahead after this preview, to which it may add problems.
  [[nodiscard]] virtual bool review(Json& preview) { return preview.at("problems").empty(); }
  [[nodiscard]] virtual std::string question(const Json& preview) const = 0;
  virtual void begin() {}
  [[nodiscard]] virtual std::string request_body() const { return {}; }
  virtual void act_on(Json& /*report*/) {}
  virtual void print_tables(const Json& report) const = 0;
  [[nodiscard]] virtual std::string outcome(const Json& report) const = 0;

  StreamRoutes& routes_;
  const Settings& flags_;

 private:
  Json repeat() {
    const Instant deadline = system_clock().now() + flags_.duration(kWaitFlag);
    for (Instant said_at;; std::this_thread::sleep_for(kBetweenTries)) {
      const Response reply = routes_.send("POST", '/' + action_, request_body());
      const Instant now = system_clock().now();
      Json waiting = Json::array();
      try {
        Json report = routes_.host().accept(reply);
        act_on(report);
        if (report.at("done") == true || !report.at("problems").empty() || now >= deadline) {
          return report;
        }
        waiting = report.at("waitingFor");
      } catch (const std::runtime_error& error) {
        if (reply.status != 503 || now >= deadline) throw;
        waiting.push_back(error.what());
      }
      if (waiting.empty() || now < said_at + std::chrono::seconds(5)) continue;
      said_at = now;
      fmt::print(stderr, "Waiting: {}{}\n", cell(waiting[0]),
                 waiting.size() > 1 ? fmt::format(" (and {} more)", waiting.size() - 1) : "");
    }
  }

  void print(const Json& report) const {
    if (flags_.boolean(kJsonFlag)) return fmt::print("{}\n", json_text(report, 2));
    if (!report.at("partitions").empty() || !report.value("stranded", Json()).empty()) {
      print_tables(report);
      fmt::print("\n");
    }
    print_reasons("Note", report.at("notes"));
    print_reasons("Waiting", report.at("waitingFor"), kMostReasonsShown);
    print_reasons("Problem", report.at("problems"));
  }

  void say(const std::string& text) const {
    fmt::print(flags_.boolean(kJsonFlag) ? stderr : stdout, "{}: {}.\n", printable(routes_.name()),
               text);
  }

  const std::string action_;
};

class Takeover final : public Switch {
 public:
  Takeover(StreamRoutes& routes, const Settings& flags, bool planned)
      : Switch(routes, flags, planned ? "cutover" : "failover"), planned_(planned) {}

 private:
  // A group that cannot follow must not keep a whole site down.
  bool review(Json& preview) override {
    return planned_ ? preview.at("problems").empty() : !preview.at("partitions").empty();
  }

  std::string question(const Json& preview) const override {
    return fmt::format("{} Stop copying, and let {} take over?",
                       planned_ ? "The source's producers must have stopped for good."
                                : "What is not copied by now stays behind.",
                       cell(preview.at("destination")));
  }

  void print_tables(const Json& report) const override {
    const auto known = [](const Json& value) { return value.is_null() ? "unknown" : cell(value); };
    Table table{{"PARTITION", "COPIED TO", "SOURCE END", "SEEN", "MISSING", "DESTINATION END"}};
    for (const Json& row : report.at("partitions")) {
      const Json& seen = row.at("seenMs");
      table.push_back(
          {cell(row.at("partition")), cell(row.at("copiedTo")), known(row.at("sourceEnd")),
           seen.is_null() ? "never"
                          : fmt::format("{:%FT%TZ}", fmt::gmtime(seen.get<std::int64_t>() / 1000)),
           known(row.at("missing")), cell(row.at("destinationEnd"))});
    }
    print_table(table);
    if (!planned_) fmt::print("What the source took after it was seen may be missing too.\n");
    const auto unseen = [](const Json& row) { return row.at("seenMs").is_null(); };
    if (std::ranges::any_of(report.at("partitions"), unseen)) {
      fmt::print("Where it was never seen, no task ran long enough to store the source's end.\n");
    }
    print_groups(report.at("groups"));
    const Json& grants = report.at("grants");
    if (!grants.empty()) fmt::print("\n");
    print_reasons("Writers' ACL", grants);
  }

  std::string outcome(const Json& report) const override {
    return fmt::format("{} has taken over. Start the producers and consumers there",
                       cell(report.at("destination")));
  }

  const bool planned_;
};

class Failback final : public Switch {
 public:
  Failback(StreamRoutes& routes, const Settings& flags) : Switch(routes, flags, "failback") {}

 private:
  // It stops the datastream, which it must not do if there is nothing to fail back from.
  bool needs_preview() const override { return true; }

  bool review(Json& report) override {
    if (!report.at("stranded").empty() && !flags_.given(kStrandedFlag)) {
      report["problems"].push_back(
          fmt::format("{} has records that were never copied, and consumers will pass over them. "
                      "To save them and go on, add --stranded FILE",
                      cell(report.at("source"))));
    }
    return report.at("problems").empty();
  }

  std::string question(const Json& preview) const override {
    return fmt::format("Stop {}, and have {} copy from {} to {}?", printable(routes_.name()),
                       cell(preview.at("reverse").at("name")), cell(preview.at("destination")),
                       cell(preview.at("source")));
  }

  void begin() override {
    if (flags_.given(kStrandedFlag)) file_.emplace(flags_.text(kStrandedFlag));
    // Its own hosts may be gone, or may be those of the other site.
    if (routes_.send("GET", "").status != 404) routes_.ask("POST", "?action=stop");
  }

  std::string request_body() const override { return json_text({{"saved", saved_}}); }

  void act_on(Json& report) override {
    if (!review(report)) return;
    for (const Json& range : report.at("stranded")) save(range);
    if (report.at("anchored") == true) create(report.at("reverse"));
  }

  void save(const Json& range) {
    const std::string partition = range.at("partition");
    const std::int64_t to = range.at("to");
    const std::int64_t first =
        std::max(range.at("from").get<std::int64_t>(), saved_.value(partition, std::int64_t{0}));
    for (std::int64_t from = first; from < to;) {
      const Json page = routes_.ask("POST", fmt::format("/stranded?partition={}&from={}&to={}",
                                                        percent_encode(partition), from, to));
      file_.value().add(page.at("records"));
      if (page.at("next") == from) return;  // A transaction is open, which the host waits for.
      saved_[partition] = from = page.at("next");
    }
    fmt::print(stderr, "Saved: offsets {} to {} of {}, in {}\n", first, to - 1,
               printable(partition), printable(flags_.text(kStrandedFlag)));
  }

  // The host has checked that any other of its name is the one that an earlier failback stopped.
  void create(const Json& reverse) {
    HostClient& host = routes_.host();
    const std::string path = path_of(reverse.at("name").get<std::string>());
    const Response found = host.send("GET", path);
    if (found.status == 404) return (void)host.ask("POST", "/datastream", json_text(reverse));
    const Json other = host.accept(found);
    if (other.at("Status") == "STOPPED" &&
        other.at("metadata").value("group.id", Json()) != reverse.at("metadata").at("group.id")) {
      host.ask("DELETE", path);
    }
  }

  void print_tables(const Json& report) const override {
    Table starts{{"PARTITION", "COPIED BACK FROM"}};
    for (const Json& row : report.at("partitions")) {
      starts.push_back({cell(row.at("partition")), cell(row.at("from"))});
    }
    print_table(starts);
    if (report.at("stranded").empty()) return;
    Table stranded{{"STRANDED IN", "FROM", "END"}};
    for (const Json& row : report.at("stranded")) {
      stranded.push_back({cell(row.at("partition")), cell(row.at("from")), cell(row.at("to"))});
    }
    fmt::print("\n");
    print_table(stranded);
  }

  std::string outcome(const Json& report) const override {
    const std::string name = cell(report.at("reverse").at("name"));
    return fmt::format(
        "{} now copies to {}. To move the clients there, run `weir stream cutover {}`", name,
        cell(report.at("source")), shell_operand(name));
  }

  std::optional<StrandedFile> file_;
  Json saved_ = Json::object();
};

}  // namespace

void add_failover_commands(Catalog& catalog) {
  using Run = ExitStatus (*)(StreamRoutes&, const Settings&);
  const auto add = [&](std::string_view name, std::string_view summary, std::string_view example,
                       const Keys& flags, Run run) {
    catalog.add_command({.name = name,
                         .arguments = "NAME",
                         .min_arguments = 1,
                         .max_arguments = 1,
                         .summary = summary,
                         .example = example,
                         .flags = flags + Keys{kJsonFlag} + host_client_flags(),
                         .run = [&catalog, run](Invocation& invocation) {
                           StreamRoutes routes(catalog, invocation);
                           return run(routes, invocation.flags());
                         }});
  };
  const Keys switching{kDryRunFlag, kYesFlag, kWaitFlag};
  const Keys without_host{kDestinationFlag, kCommandConfigFlag};
  add("stream translate", "Print the destination's offset for one of the source.",
      "weir stream translate orders-mirror --partition orders-3 --offset 1042",
      Keys{kSourcePartitionFlag, kOffsetFlag} + without_host, translate);
  add("stream cutover", "Let the destination take over, once it has everything.",
      "weir stream cutover orders-mirror --dry-run", switching,
      [](StreamRoutes& routes, const Settings& flags) {
        return Takeover(routes, flags, true).run();
      });
  add("stream failover", "Let the destination take over from a source that is lost.",
      "weir stream failover orders-mirror --bootstrap-server west:9092", switching + without_host,
      [](StreamRoutes& routes, const Settings& flags) {
        return Takeover(routes, flags, false).run();
      });
  add("stream failback", "Copy back from a destination that has taken over.",
      "weir stream failback orders-mirror --stranded stranded.jsonl",
      switching + Keys{kStrandedFlag},
      [](StreamRoutes& routes, const Settings& flags) { return Failback(routes, flags).run(); });
}

}  // namespace weir
