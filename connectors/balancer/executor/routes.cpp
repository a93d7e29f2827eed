#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "config/text.h"
#include "connectors/balancer/execution/execution_keys.h"
#include "connectors/balancer/executor/executor.h"
#include "connectors/balancer/state/execution_journal.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr int kNotFound = 404;
constexpr int kConflict = 409;
constexpr Millis kCatchUpTimeout = 3s;

constexpr Key kAction{
    .name = "action",
    .type = KeyType::kChoice,
    .choices = "approve,reject,cancel,throttle",
    .help = R"(approve and reject need {"sequence":N}, and throttle {"throttle":"20MiB/s"} or )"
            R"({"throttle":"auto"}. )"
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
struct RequestedExecutor {
  Datastream stream;
  const ExecutorConnector& connector;
  const HostView& host;

  // With the decision of this moment, so that a caller sees what it has just asked for.
  [[nodiscard]] ExecutorState state() const {
    ExecutorState state = connector.state_of(stream, host);
    state.approval.now_ms = connector.clock().epoch_ms();
    if (state.target && state.step_error.empty()) {
      std::optional<Progress> fresher = std::move(state.approval.execution);
      state.target->read(state.approval);
      const std::optional<Progress>& stored = state.approval.execution;
      if (fresher && stored && fresher->label == stored->label && !stored->ended()) {
        state.approval.execution = std::move(fresher);
      }
    }
    return state;
  }
};

RequestedExecutor requested_executor(const Request& request, const HostView& host) {
  const std::string& name = request.parameters.at("datastream");
  std::optional<Datastream> stream = host.datastream(name);
  if (!stream) {
    throw HttpError(kNotFound,
                    fmt::format("there is no datastream {:?}. GET /datastream lists them.", name));
  }
  const auto* connector = dynamic_cast<ExecutorConnector*>(host.connector(stream->connector_name));
  if (connector == nullptr) {
    throw HttpError(kNotFound, fmt::format("datastream {} is not an executor: its connector is {}.",
                                           name, stream->connector_name));
  }
  return {std::move(*stream), *connector, host};
}

struct ActionRequest {
  std::string action;
  std::optional<std::int64_t> sequence;
  ExecutionRequests requests;

  [[nodiscard]] bool is_decision() const { return action == "approve" || action == "reject"; }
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

ActionRequest parse_action(const Request& request) {
  Properties parameters = request.parameters;
  parameters.erase("datastream");
  const Settings query(parameters);
  if (!query.given(kAction))
    query.refuse(kAction, "add ?action=approve, reject, cancel or throttle");
  refuse_unknown(query, {kAction});
  ActionRequest asked{.action = query.text(kAction)};

  const Settings body = fields_of(request.body);
  const bool throttling = asked.action == "throttle";
  refuse_unknown(body, throttling ? Keys{kSequence, kThrottle} : Keys{kSequence});
  if (body.given(kSequence)) asked.sequence = body.integer(kSequence);
  asked.requests.cancel = asked.action == "cancel";
  request_throttle(body, asked.requests);
  if (asked.is_decision() && !asked.sequence) {
    throw InputError(fmt::format(
        R"({} needs the plan's sequence. Send {{"sequence":N}} as the body.)", asked.action));
  }
  if (throttling && !asked.requests.throttle) {
    throw InputError(R"(throttle needs a rate. Send {"throttle":"20MiB/s"} as the body.)");
  }
  return asked;
}

// A caller may have seen the plan at the balancer a moment before the executor reads it.
ExecutorState caught_up_state(const RequestedExecutor& executor, const ActionRequest& asked) {
  const std::int64_t wanted = asked.is_decision() ? asked.sequence.value_or(0) : 0;
  for (Millis waited{};; waited += 50ms) {
    ExecutorState state = executor.state();
    if (state.stopped) {
      throw Conflict(
          "it is paused or stopped. Resume it; `weir apply` can also cancel or throttle a run.");
    }
    const auto& plan = state.approval.plan;
    if (state.ready && (plan ? plan->publication.sequence : 0) >= wanted) return state;
    if (waited >= kCatchUpTimeout) {
      if (state.ready && !state.refusal.empty()) throw Conflict(state.refusal + ".");
      if (state.ready && (plan || state.step_error.empty())) return state;
      throw RetriableError(fmt::format("executor {} cannot act yet: {}", executor.stream.name,
                                       state.activity().why));
    }
    std::this_thread::sleep_for(50ms);
  }
}

void approve_or_reject(ExecutorState& state, const ActionRequest& asked, const Clock& clock) {
  ApprovalContext& approval = state.approval;
  const bool approving = asked.action == "approve";
  const auto decide = [&](const ApprovalContext& now) {
    return (approving ? approve : reject)(now, asked.sequence.value());
  };
  approval.invalid_reason.clear();
  (void)decide(approval);  // Refuses what it can without asking the cluster.
  TargetCluster& target = state.target.value();
  target.store()->sync();
  if (approving && plan_status(approval).state == PlanState::kAwaitingApproval) {
    KafkaClusterAdmin admin(target.cluster(), clock, [] { return false; }, target.facts());
    target.inspect(approval, admin.observe(inspection_scope(*approval.plan)));
  }
  target.store_decision(approval, decide);
}

void control_run(ExecutorState& state, const ActionRequest& asked) {
  if (state.target) state.target->read(state.approval);
  require_own_execution(state.approval, asked.sequence);
  if (!ask_execution(*state.target->store(), state.target->id(), asked.requests)) {
    throw Conflict("the plan has just ended.");
  }
}

Response get_state(const Request& request, const HostView& host) {
  const RequestedExecutor executor = requested_executor(request, host);
  return {.body = to_json(executor.state(), executor.stream.name)};
}

Response post_action(const Request& request, const HostView& host) {
  const RequestedExecutor executor = requested_executor(request, host);
  const std::string& name = executor.stream.name;
  const ActionRequest asked = parse_action(request);
  try {
    ExecutorState state = caught_up_state(executor, asked);
    if (asked.is_decision()) {
      approve_or_reject(state, asked, executor.connector.clock());
    } else {
      control_run(state, asked);
      log::info(fmt::format("{}: asked to {} plan {}", name, asked.action,
                            state.approval.execution->label.sequence));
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
