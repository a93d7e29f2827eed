#include "connectors/kafka/connect/connect_command.h"

#include <fmt/format.h>

#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/config/state_topic_key.h"
#include "connectors/kafka/connect/survey.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr Key kJobsFlag{
    .name = "for",
    .type = KeyType::kList,
    .choices = connect::kJobNames,
    .placeholder = "JOBS",
    .help = "The jobs whose requests and ACLs to check; by default all but the last three."};
constexpr Key kCopiedTopicsFlag{
    .name = "topics",
    .type = KeyType::kList,
    .help = "The topics that are copied, by their names in this cluster; by default any topic."};
constexpr Key kFollowingGroupsFlag{
    .name = "groups",
    .type = KeyType::kList,
    .help = "The consumer groups that follow a copy; by default any group."};

ExitStatus run_connect(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  const Properties& settings = invocation.context().settings();
  const std::optional<Cluster> cluster = Clusters(settings).named("default");
  if (!cluster) throw InputError("name the cluster with --bootstrap-server HOST:PORT.");
  const connect::JobNames names{Settings(settings).text(kStateTopicKey),
                                std::string(invocation.context().cluster_name()),
                                flags.list(kCopiedTopicsFlag), flags.list(kFollowingGroupsFlag)};
  check_topic_name(names.state_topic, kStateTopicKey.name);
  for (const std::string& topic : names.copied_topics) check_topic_name(topic, "--topics");
  std::vector<std::string> wanted = flags.list(kJobsFlag);
  if (wanted.empty()) wanted = connect::usual_jobs();
  std::vector<connect::Job> jobs;
  for (const std::string& name : wanted) jobs.push_back(connect::job_named(name, names));

  const connect::Steps steps = connect::survey(*cluster, jobs);
  fmt::print("{}",
             flags.boolean(kJsonFlag) ? connect::report_json(steps) : connect::report_text(steps));
  const connect::Outcome outcome = connect::worst(steps);
  if (outcome == connect::Outcome::kFailed) return ExitStatus::kAnswerIsNo;
  return outcome == connect::Outcome::kUnknown ? ExitStatus::kFailed : ExitStatus::kDone;
}

}  // namespace

void add_connect_command(Registry& registry) {
  registry.add_command(
      {.name = "connect",
       .summary = "Try the connection, login and ACLs, and say which step fails.",
       .example = "weir connect --bootstrap-server kafka1:9093 --command-config client.properties",
       .flags = {kBootstrapServerFlag, kCommandConfigFlag, kJobsFlag, kCopiedTopicsFlag,
                 kFollowingGroupsFlag, kOverrideFlag, kJsonFlag},
       .run = run_connect});
}

}  // namespace weir::kafka
