#include <fmt/format.h>

#include <utility>

#include "connectors/kafka/admin/admin_state.h"
#include "connectors/kafka/protocol/requests.h"

// Admin's calls that tell whether a node may be stopped, and whether it has been.
namespace weir::kafka {
namespace {

wire::Reply ask_one(wire::Session& session, const BrokerMetadata& broker, wire::Request request,
                    Millis timeout) {
  const wire::Call call{{broker.host, broker.port}, std::move(request)};
  return std::move(session.network().exchange({call}, wire::after(timeout)).front());
}

wire::FetchReply fetch_nothing(wire::Session& session, const BrokerMetadata& broker,
                               std::int32_t id, std::int32_t epoch, Millis timeout) {
  return ask_one(session, broker, wire::fetch({}, {}, {.id = id, .epoch = epoch}), timeout)
      .read(wire::read_fetch);
}

Quorum zookeeper_quorum(wire::Session& session) {
  const auto reply =
      session.ask_any(wire::metadata(std::vector<std::string>{})).read(wire::read_metadata);
  Quorum quorum{.kind = Quorum::Kind::kZooKeeper};
  if (reply.controller >= 0) quorum.leader = reply.controller;
  return quorum;
}

}  // namespace

Quorum Admin::quorum() {
  Quorum quorum;
  bool forwarded = false;
  try {
    state_->retry([&] {
      if (wire::uses_zookeeper(wire::offered_versions(*state_))) {
        quorum = zookeeper_quorum(*state_);
        return;
      }
      forwarded = true;
      auto result = state_->ask_any(wire::describe_quorum()).read(wire::read_quorum);
      state_->check(result.status, {"describe the controllers' quorum", "Describe"});
      quorum = std::move(result.value);
    });
  } catch (const UnsupportedRequest&) {
    quorum.error = "the cluster does not describe its controllers, as Kafka does from 3.3 on.";
  } catch (const RetriableError& error) {
    quorum.error =
        fmt::format("{}{}", forwarded ? "no active controller answered: " : "", error.what());
  } catch (const std::runtime_error& error) {
    quorum.error = error.what();
  }
  return quorum;
}

Metadata Admin::metadata_of(const BrokerMetadata& broker, Millis timeout) {
  return ask_one(*state_, broker, wire::metadata(std::nullopt), timeout)
      .read(wire::read_metadata)
      .metadata;
}

std::optional<std::int32_t> Admin::open_session(const BrokerMetadata& broker, Millis timeout) {
  const wire::FetchReply reply = fetch_nothing(*state_, broker, 0, 0, timeout);
  if (!reply.status.ok() || reply.session_id == 0) return std::nullopt;
  return reply.session_id;
}

// The epoch is wrong on purpose: after a fetch with the right one, Kafka drops an empty session.
bool Admin::has_session(const BrokerMetadata& broker, std::int32_t id, Millis timeout) {
  constexpr wire::Code kSessionNotFound{70};
  constexpr wire::Code kWrongSessionEpoch{71};
  const wire::Status status = fetch_nothing(*state_, broker, id, 2, timeout).status;
  if (status.code == kSessionNotFound) return false;
  if (status.code == kWrongSessionEpoch) return true;
  throw RetriableError(fmt::format("broker {} does not tell whether it has a fetch session: {}.",
                                   broker.id, status.text()));
}

void Admin::close_session(const BrokerMetadata& broker, std::int32_t id, Millis timeout) {
  (void)fetch_nothing(*state_, broker, id, -1, timeout);
}

}  // namespace weir::kafka
