#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "config/files.h"
#include "config/text.h"
#include "diag/diag_merge.h"
#include "framework/host/assignment_json.h"
#include "framework/host/host_membership.h"
#include "framework/host/process_identity.h"
#include "weir/errors.h"

namespace weir {
namespace {

using enum MemberState::Phase;

Member host_named(const std::string& name) {
  return {.instance = name, .connectors = {{"copy", {}}, {"solo", {.singleton = true}}}};
}

// "a=3 b s!" is a stream of three tasks, one of one for each host, and a singleton.
std::vector<Datastream> streams_of(std::string_view text) {
  std::vector<Datastream> streams;
  for (const std::string& word : split_list(text, ' ')) {
    Datastream& stream = streams.emplace_back(Datastream{
        .name = word.substr(0, 1), .connector_name = "copy", .status = DatastreamStatus::kReady});
    if (word.ends_with('!')) stream.connector_name = "solo";
    if (word.size() > 2) stream.metadata["maxTasks"] = word.substr(2);
  }
  return streams;
}

// "A* a0 ~b1, B+, C-": hosts with their tasks. * leads, + is fresh, - is leaving, ~ is ending.
Assignment parse(std::string_view text) {
  Assignment assignment;
  for (const std::string& entry : split_list(text)) {
    const std::vector<std::string> words = split_list(entry, ' ');
    Member& host = assignment.hosts.emplace_back(host_named(words[0].substr(0, 1)));
    if (words[0].ends_with('*')) assignment.leader = host.instance;
    host.fresh = words[0].find('+') != std::string::npos;
    host.leaving = words[0].find('-') != std::string::npos;
    for (std::size_t at = 1; at < words.size(); ++at) {
      const bool ending = words[at][0] == '~';
      const std::string task = words[at].substr(ending ? 1 : 0);
      (ending ? host.ending : host.tasks).insert({task.substr(0, 1), task[1] - '0'});
    }
  }
  return assignment;
}

std::string show(const Assignment& assignment) {
  std::vector<std::string> entries;
  for (const Member& host : assignment.hosts) {
    std::string text =
        fmt::format("{}{}{}{}", host.instance, host.fresh ? "+" : "", host.leaving ? "-" : "",
                    host.instance == assignment.leader ? "*" : "");
    for (const TaskId& task : host.tasks) text += fmt::format(" {}{}", task.datastream, task.index);
    for (const TaskId& task : host.ending)
      text += fmt::format(" ~{}{}", task.datastream, task.index);
    entries.push_back(text);
  }
  return fmt::format("{}", fmt::join(entries, ", "));
}

Assignment place(const Assignment& assignment, const std::vector<Datastream>& streams,
                 const std::set<std::string>& untouched = {}) {
  std::vector<SharedStream> shared;
  for (const Datastream& stream : streams) shared.push_back(std::make_shared<Datastream>(stream));
  return weir::place(assignment, shared, untouched);
}

TEST(Placement, NamesTheDatastreamsThatARevisionChanges) {
  using Names = std::set<std::string>;
  const Assignment before = parse("A* a0 b0 ~c0, B a1 d0");
  EXPECT_EQ(changed_datastreams(before, before), Names{});
  EXPECT_EQ(changed_datastreams(before, parse("A* a0 ~b0, B a1 d0 e0")), (Names{"b", "c", "e"}));
  EXPECT_EQ(changed_datastreams(before, parse("A* a1 b0 ~c0, B a0 d0")), Names{"a"});
  for (const char* after : {"A a0 b0 ~c0, B* a1 d0", "A* a0 b0 ~c0, B- a1 d0", "A* a0 b0 ~c0",
                            "A* a0 b0 ~c0, C a1 d0"}) {
    EXPECT_EQ(changed_datastreams(before, parse(after)), std::nullopt) << after;
  }
}

TEST(Placement, FollowsTheTable) {
  const struct {
    const char *why, *before, *streams, *after;
  } cases[] = {{"no hosts", "", "a", ""},
               {"one task for each host by default", "A, B", "a", "A a0, B a1"},
               {"singletons go to the idlest", "A, B", "s! t! u!", "A s0 u0, B t0"},
               {"a newcomer adds a task", "A a0, B+", "a", "A a0, B a1"},
               {"a fixed count is shared with it", "A a0 a1 a2, B+", "a=3", "A a0 a1 ~a2, B a2"},
               {"a singleton moves last", "A a0 s0, B+", "a=1 s!", "A s0 ~a0, B a0"},
               {"but it does move", "A s0 t0, B+", "s! t!", "A s0 ~t0, B t0"},
               {"a gap of one is level", "A s0, B+", "s!", "A s0, B"},
               {"survivors keep their numbers", "B a1, C a2", "a", "B a1, C a2"},
               {"a dead host's task is placed anew", "B a1, C a2", "a=3", "B a0 a1, C a2"},
               {"a deletion moves nothing else", "A s0 t0, B u0 v0", "s! t!", "A s0 t0, B ~u0 ~v0"},
               {"fewer tasks", "A a0 a2, B a1", "a=2", "A a0 ~a2, B a1"},
               {"a leaving host gives up all", "A- a0 s0, B a1", "a s!", "A- ~a0 ~s0, B a1 s0"},
               {"a task that returns is not ending", "A ~a0", "a", "A a0"}};
  for (const auto& each : cases) {
    EXPECT_EQ(show(place(parse(each.before), streams_of(each.streams))), each.after) << each.why;
  }
}

TEST(Placement, HeedsConnectorsStatusAndUnreadableDatastreams) {
  Assignment assignment = parse("A* x0 p0, B");
  assignment.hosts[0].connectors.erase("solo");
  std::vector<Datastream> streams = streams_of("s! t! p");
  streams[2].status = DatastreamStatus::kPaused;
  assignment = place(assignment, streams, {"x"});
  EXPECT_EQ(show(assignment), "A* x0 ~p0, B s0 t0");
  EXPECT_TRUE(assignment.busy_with("p"));
  EXPECT_EQ(assignment.runner("p"), nullptr);
  EXPECT_EQ(assignment.preparer("solo")->instance, "B");
  EXPECT_EQ(assignment.preparer("copy")->instance, "A");
  EXPECT_EQ(assignment.preparer("other"), nullptr);
}

std::map<TaskId, std::string> owners(const Assignment& assignment) {
  std::map<TaskId, std::string> all;
  for (const Member& host : assignment.hosts) {
    for (const TaskId& task : host.tasks) EXPECT_TRUE(all.emplace(task, host.instance).second);
  }
  return all;
}

void expect_complete_and_spread(const Assignment& assignment, const Datastream& stream) {
  std::vector<int> counts;
  for (const Member& host : assignment.hosts) {
    counts.push_back(
        static_cast<int>(std::ranges::count(host.tasks, stream.name, &TaskId::datastream)));
  }
  const Strategy& strategy = assignment.hosts[0].connectors.at(stream.connector_name);
  EXPECT_EQ(std::accumulate(counts.begin(), counts.end(), 0),
            task_count(stream, strategy, static_cast<int>(counts.size())));
  EXPECT_LE(std::ranges::max(counts) - std::ranges::min(counts), 1);
}

std::vector<Datastream> random_streams(std::mt19937& random) {
  std::string text;
  for (char name = 'a'; name <= 'l'; ++name) {
    const std::array<std::string, 3> kinds{"", "!", fmt::format("={}", 1 + random() % 7)};
    text += fmt::format("{}{} ", name, kinds[random() % 3]);
  }
  return streams_of(text);
}

TEST(Placement, MovesOnlyToANewcomerOrFromTheDeparted) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Datastream> streams = random_streams(random);
    Assignment before = place(parse("A"), streams);
    for (int step = 0; step < 20; ++step) {
      Assignment changed = before;
      std::string newcomer;
      if (const auto event = random() % 4; event < 2) {
        changed.hosts.push_back(host_named(newcomer = std::to_string(step)));
        changed.hosts.back().fresh = true;
      } else if (event == 2 && changed.hosts.size() > 1) {
        changed.hosts.erase(changed.hosts.begin() + random() % changed.hosts.size());
      } else {
        DatastreamStatus& status = streams[random() % streams.size()].status;
        status = status == DatastreamStatus::kReady ? DatastreamStatus::kPaused
                                                    : DatastreamStatus::kReady;
      }
      const Assignment after = place(changed, streams);
      ASSERT_EQ(place(after, streams), after);
      for (const Datastream& stream : streams) expect_complete_and_spread(after, stream);
      const auto now = owners(after);
      for (const auto& [task, instance] : owners(changed)) {
        const auto stream = std::ranges::find(streams, task.datastream, &Datastream::name);
        if (stream->status == DatastreamStatus::kReady) {
          EXPECT_TRUE(now.at(task) == instance || now.at(task) == newcomer);
        }
        const Member& was = *after.find(instance);
        EXPECT_NE(was.tasks.contains(task), was.ending.contains(task));
      }
      for (const Member& host : after.hosts) {
        if (newcomer.empty()) break;
        EXPECT_LE(host.tasks.size(), after.hosts.back().tasks.size() + 1);
      }
      before = after;
    }
  }
}

TEST(HostMembership, FollowsTheTable) {
  const std::int64_t late = kTimeToJoin.count();
  const Membership::View joined{.joined = true};
  const Membership::View chosen{.joined = true, .members = {"A", "C"}};
  const struct {
    const char *why, *before;
    MemberState state;
    const char* after;
  } cases[] = {
      {"the first host leads at once", "", {.phase = kJoining}, "A+*"},
      {"a later one follows", "B* a0", {.phase = kJoining}, "B* a0, A+"},
      {"a restart inherits",
       "B* a0, C a1",
       {.phase = kJoining, .predecessors = {"B"}},
       "C a1, A* a0"},
      {"one that was dropped waits for the group", "B*", {}, "B*"},
      {"and then owns up to its tasks",
       "B*",
       {.running = {{"a", 0}}, .group = joined},
       "B*, A+ ~a0"},
      {"stopped tasks are reported", "A ~a0 ~b0, B*", {.running = {{"b", 0}}}, "A ~b0, B*"},
      {"a follower drops nobody", "A, B* a0", {.group = joined, .now_ms = late}, "A, B* a0"},
      {"but for the dead", "A, B* a0, C a1", {.group = joined, .dead = {"C"}}, "A, B* a0"},
      {"and it stands in for a dead leader", "A, B* a0", {.dead = {"B"}}, "A*"},
      {"the chosen one drops the absent",
       "A, B* a0, C",
       {.group = chosen, .now_ms = late},
       "A*, C"},
      {"but not one that may be joining", "A, B*", {.group = chosen, .now_ms = late - 1}, "A*, B"},
      {"a clock far ahead is no shelter", "A, B*", {.group = chosen, .now_ms = -late}, "A*"},
      {"a list without itself is stale",
       "A*, B",
       {.group = {true, {"C"}}, .now_ms = late},
       "A*, B"},
      {"a leaver hands on the lead",
       "A* a0, B-, C",
       {.phase = kLeaving, .running = {{"a", 0}}},
       "A- a0, B-, C*"},
      {"and goes when idle", "A- ~a0, B*", {.phase = kLeaving, .group = chosen}, "B*"},
      {"and stays away", "B*", {.phase = kLeaving, .group = chosen}, "B*"},
      {"the last one leaves nothing", "A* a0", {.phase = kLeaving}, ""}};
  for (const auto& each : cases) {
    EXPECT_EQ(show(update_members(parse(each.before), host_named("A"), each.state)), each.after)
        << each.why;
  }
}

TEST(HostMembership, KnowsAPredecessorByItsProcessOrItsAddress) {
  Member self = this_process();
  self.url = "http://here:1";
  ASSERT_FALSE(self.pid_space.empty());
  const auto other = [&](std::string space, std::int64_t pid, std::string url,
                         std::string machine) {
    return is_predecessor({"other", std::move(machine), std::move(url), std::move(space), pid},
                          self);
  };
  const std::int64_t unused = (1 << 22) + 1;  // Above Linux's highest.
  EXPECT_TRUE(other(self.pid_space, unused, "http://here:2", self.machine));
  EXPECT_FALSE(other(self.pid_space, getppid(), "http://here:2", self.machine));
  EXPECT_FALSE(other("elsewhere", unused, "http://here:2", self.machine));
  EXPECT_TRUE(other("an earlier container", 1, self.url, self.machine));
  EXPECT_FALSE(other("elsewhere", 1, self.url, "another machine"));
  EXPECT_FALSE(is_predecessor(self, self));

  // An address is no proof: the old process may be cut off, and its name given to a new machine.
  EXPECT_FALSE(has_exited({"other", self.machine, self.url, "elsewhere", unused}, self));
  EXPECT_TRUE(has_exited({"other", self.machine, self.url, self.pid_space, self.pid}, self));
}

TEST(HostMembership, NamesHostsApart) {
  const Assignment all{.hosts = {{"1", "east", "http://east:80"},
                                 {"2", "west", "http://[::1]:81"},
                                 {"3", "west", "http://a:82/weir"},
                                 {"4", "west", "http://b:82"},
                                 {"5", "west", "https://c"}}};
  std::vector<std::string> names;
  for (const Member& host : all.hosts) names.push_back(all.name_of(host));
  EXPECT_EQ(names, (std::vector<std::string>{"east", "west:81", "3", "4", "5"}));
}

TEST(StoredAssignment, ReadsVersionOneAndLeavesLaterOnes) {
  const std::string text = read_file(WEIR_FIXTURES "/formats/assignment-v1.json");
  const Assignment expected{
      .leader = "east-0000000001",
      .hosts = {{.instance = "east-0000000001",
                 .machine = "east",
                 .url = "https://east:32311",
                 .pid_space = "6f1c2f0e-5d0b-4a55-9d3c-0b6a1e7c9a42/4026531836",
                 .pid = 811,
                 .since_ms = 1'700'000'000'000,
                 .connectors = {{"balancer", {true, 0, false, 2, -1}},
                                {"mirror", {false, 4, true, 3, 2}}},
                 .tasks = {{"orders", 0}, {"orders", 2}, {"prod", 0}}},
                {.instance = "west-0000000002",
                 .machine = "west",
                 .url = "https://west:32311",
                 .pid = 1,
                 .since_ms = 1'700'000'060'000,
                 .fresh = true,
                 .leaving = true,
                 .ending = {{"orders", 1}}}}};
  EXPECT_EQ(decode_assignment(text), expected);
  EXPECT_EQ(decode_assignment(encode_assignment(expected)), expected);
  EXPECT_EQ(decode_assignment(R"({"version":2,"else":[]})"), std::nullopt);
  for (const std::string& damaged : {text.substr(0, 200), std::string("{}"), std::string(),
                                     encode_assignment(parse("A a0, B a0"))}) {
    EXPECT_THROW((void)decode_assignment(damaged), InputError) << damaged;
  }
}

TEST(AllStatus, MergesPayloads) {
  using enum DiagQuery::Merge;
  const HostPayloads lists{{"a", "[1, 2]"}, {"b", " [ ] "}, {"c", "[3]"}};
  EXPECT_EQ(merge_payloads(kConcatenate, lists, false), "[1, 2,3]");
  EXPECT_EQ(merge_payloads(kJsonByHost, {{"a", "[1]"}, {"b", "2"}}, false), R"({"a":[1],"b":2})");
  EXPECT_EQ(merge_payloads(kTextByHost, {{"a", "[1]"}}, false), R"({"a":"[1]"})");
  EXPECT_EQ(merge_payloads(kTextByHost, {{"a", "[1]"}}, true), R"({"a":[1]})");
  const HostPayloads offsets{
      {"a", R"([{"datastreamName":"s","at":{"t":{"0":5}}},{"datastreamName":"r"}])"},
      {"b", R"([{"datastreamName":"s","at":{"t":{"1":6},"u":{}}}])"}};
  EXPECT_EQ(merge_payloads(kByDatastream, offsets, false),
            R"([{"datastreamName":"r"},{"at":{"t":{"0":5,"1":6},"u":{}},"datastreamName":"s"}])");
}

}  // namespace
}  // namespace weir
