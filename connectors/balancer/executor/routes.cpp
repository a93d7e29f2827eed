#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "config/text.h"
#include "connectors/balancer/cluster/execution_keys.h"
#include "connectors/balancer/execution/journal.h"
#include "connectors/balancer/executor/executor.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr int kNotFound = 404;
constexpr int kConflict = 409;
constexpr Millis kCatchUpPatience = 3s;

constexpr Key kAction{
    .name = "action",
    .type = KeyType::kChoice,
    .choices = "approve,reject,cancel,throttle",
    .help = R"(approve and reject need {"sequence":N}, and throttle {"throttle":"20MiB/s"}. )"
            "With a sequence, cancel and throttle act on that plan alone."};
constexpr Key kSequence{.name = "sequence", .type = KeyType::kInteger, .min = 1};

constexpr std::string_view kSampleState =
    R"({"datastream":"prod-executor","mode":"manual","healthy":true,"state":"awaiting-approval",)"
    R"("why":"plan 7 is awaiting approval","plan":{"balancer":"prod","sequence":7,)"
    R"("id":"9f2c41d07ab35e88","cluster":"q1Sh-9_ISia_zwGINzRvyQ","createdAtMs":1767225600000,)"
    R"("entries":40,"moves":31,"leaderChanges":12,"bytesMoved":70000000000,)"
    R"("state":"awaiting-approval","why":""},"execution":null,"ownExecution":false,)"
    R"("holder":null,"skips":[]})";

// The executor that a request names.
struct Addressee {
  Datastream stream;
  const ExecutorConnector& connector;
  const HostView& host;

  // With the ruling of this moment, so that a caller sees what it has just asked for.
  [[nodiscard]] ExecutorState state() const {
    ExecutorState state = connector.state_of(stream, host);
    state.docket.now_ms = connector.clock().epoch_ms();
    if (state.target && state.trouble.empty()) {
      std::optional<Progress> fresher = std::move(state.docket.execution);
      state.target->read(state.docket);
      const std::optional<Progress>& stored = state.docket.execution;
      if (fresher && stored && fresher->label == stored->label && !stored->ended()) {
        state.docket.execution = std::move(fresher);
      }
    }
    return state;
  }
};

Addressee addressee_of(const Request& request, const HostView& host) {
  const std::string& name = request.parameters.at("datastream");
  std::optional<Datastream> stream = host.datastream(name);
  if (!stream) {
    throw HttpError(kNotFound, fmt::format("there is no datastream {}. GET /datastream lists them.",
                                           json_quote(name)));
  }
  const auto* connector = dynamic_cast<ExecutorConnector*>(host.connector(stream->connector_name));
  if (connector == nullptr) {
    throw HttpError(kNotFound, fmt::format("datastream {} is not an executor: its connector is {}.",
                                           name, stream->connector_name));
  }
  return {std::move(*stream), *connector, host};
}

struct Order {
  std::string action;
  std::optional<std::int64_t> sequence;
  std::optional<std::int64_t> throttle;

  [[nodiscard]] bool is_ruling() const { return action == "approve" || action == "reject"; }
};

void refuse_unknown(const Settings& settings, const Keys& keys) {
  const auto unknown = settings.unknown(keys);
  if (!unknown.empty()) throw InputError(fmt::format("{}", fmt::join(unknown, " ")));
}

Settings fields_of(const std::string& body) {
  if (trim(body).empty()) return {};
  const auto object = nlohmann::json::parse(body, nullptr, false);
  if (!object.is_object()) {
    throw InputError(R"(the body must be a JSON object, such as {"sequence":7}.)");
  }
  Properties fields;
  for (const auto& [name, value] : object.items()) {
    fields[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return Settings(fields);
}

Order order_of(const Request& request) {
  Properties parameters = request.parameters;
  parameters.erase("datastream");
  const Settings query(parameters);
  if (!query.given(kAction))
    query.refuse(kAction, "add ?action=approve, reject, cancel or throttle");
  refuse_unknown(query, {kAction});
  Order order{.action = query.text(kAction)};

  const Settings body = fields_of(request.body);
  const bool throttling = order.action == "throttle";
  refuse_unknown(body, throttling ? Keys{kSequence, kThrottle} : Keys{kSequence});
  if (body.given(kSequence)) order.sequence = body.integer(kSequence);
  if (body.given(kThrottle)) order.throttle = body.integer(kThrottle);
  if (order.is_ruling() && !order.sequence) {
    throw InputError(fmt::format(
        R"({} needs the plan's sequence. Send {{"sequence":N}} as the body.)", order.action));
  }
  if (throttling && !order.throttle) {
    throw InputError(R"(throttle needs a rate. Send {"throttle":"20MiB/s"} as the body.)");
  }
  return order;
}

// A caller may have seen the plan at the balancer a moment before the executor reads it.
ExecutorState caught_up_state(const Addressee& executor, const Order& order) {
  const std::int64_t wanted = order.is_ruling() ? order.sequence.value_or(0) : 0;
  for (Millis waited{};; waited += 50ms) {
    ExecutorState state = executor.state();
    if (state.stopped) {
      throw Conflict(
          "it is paused or stopped. Resume it; `weir apply` can also cancel or throttle a run.");
    }
    const auto& plan = state.docket.plan;
    if (state.ready && (plan ? plan->publication.sequence : 0) >= wanted) return state;
    if (waited >= kCatchUpPatience) {
      if (state.ready && !state.refusal.empty()) throw Conflict(state.refusal + ".");
      if (state.ready && (plan || state.trouble.empty())) return state;
      throw RetriableError(fmt::format("executor {} cannot act yet: {}", executor.stream.name,
                                       state.activity().why));
    }
    std::this_thread::sleep_for(50ms);
  }
}

void rule(ExecutorState& state, const Order& order, const Clock& clock) {
  Docket& docket = state.docket;
  const bool approving = order.action == "approve";
  const auto decide = [&](const Docket& now) {
    return (approving ? approve : reject)(now, order.sequence.value());
  };
  docket.objection.clear();
  (void)decide(docket);  // Refuses what it can without asking the cluster.
  TargetCluster& target = state.target.value();
  target.store()->sync();
  if (approving && judge(docket).state == PlanState::kAwaitingApproval) {
    KafkaClusterAdmin admin(target.cluster(), clock, [] { return false; }, target.facts());
    target.inspect(docket, admin.observe(inspection_scope(*docket.plan)));
  }
  target.rule(docket, decide);
}

void steer(ExecutorState& state, const Order& order) {
  if (state.target) state.target->read(state.docket);
  require_own_execution(state.docket, order.sequence);
  const ExecutionRequests asked{.cancel = order.action == "cancel", .throttle = order.throttle};
  if (!ask_execution(*state.target->store(), state.target->id(), asked)) {
    throw Conflict("the plan has just ended.");
  }
}

Response get_state(const Request& request, const HostView& host) {
  const Addressee executor = addressee_of(request, host);
  return {.body = to_json(executor.state(), executor.stream.name)};
}

Response post_action(const Request& request, const HostView& host) {
  const Addressee executor = addressee_of(request, host);
  const std::string& name = executor.stream.name;
  const Order order = order_of(request);
  try {
    ExecutorState state = caught_up_state(executor, order);
    if (order.is_ruling()) {
      rule(state, order, executor.connector.clock());
    } else {
      steer(state, order);
      log::info(fmt::format("{}: asked to {} plan {}", name, order.action,
                            state.docket.execution->label.sequence));
    }
    return {.body = to_json(state, name)};
  } catch (const Conflict& conflict) {
    throw HttpError(kConflict, fmt::format("executor {}: {}", name, conflict.what()));
  }
}

}  // namespace

std::vector<Route> executor_routes() {
  return {{.method = "GET",
           .path = "/executor/{datastream}",
           .help = "The newest plan and its state, and the cluster's running or last execution.",
           .sample_reply = kSampleState,
           .blocking = true,
           .forwarded = true,
           .handle = get_state},
          {.method = "POST",
           .path = "/executor/{datastream}",
           .help = "Approves or rejects the newest plan, or cancels or throttles the running one. "
                   "It answers as GET does, or 409 if the plan is void, superseded or in no state "
                   "for that.",
           .parameters = {kAction},
           .sample_request = R"({"sequence":7})",
           .blocking = true,
           .forwarded = true,
           .handle = post_action}};
}

}  // namespace weir::balancer
