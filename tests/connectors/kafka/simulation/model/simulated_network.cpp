#include "tests/connectors/kafka/simulation/model/simulated_network.h"

#include <algorithm>

#include "connectors/kafka/protocol/types.h"

namespace weir::kafka::simulation {
namespace {

template <typename Failure = RetriableError>
wire::Reply failed(const char* cause) {
  return wire::Reply(std::make_exception_ptr(Failure(cause)));
}

class SimulatedNetwork final : public wire::Network,
                               public std::enable_shared_from_this<SimulatedNetwork> {
 public:
  SimulatedNetwork(std::shared_ptr<Process> process, KafkaCluster& cluster,
                   NetworkConditions& conditions)
      : process_(std::move(process)),
        world_(process_->world),
        cluster_(cluster),
        conditions_(conditions) {}

  [[nodiscard]] const Clock& clock() const override { return world_; }
  void run_at(Instant time, Job job) override { process_->at(time, std::move(job)); }

  void send(wire::Call call, Done done) override {
    ++conditions_.requests;
    world_.count(call.request.api.name);
    const Instant deadline = world_.now() + call.timeout;
    const auto pending =
        std::make_shared<Pending>(Pending{std::move(call), std::move(done), deadline});
    process_->at(deadline, [pending] {
      if (pending->done) pending->finish(failed("no answer in time."));
    });
    process_->at(world_.now(), [self = shared_from_this(), pending] { self->write(pending); });
  }

 private:
  struct Pending {
    wire::Call call;
    Done done;
    Instant deadline;

    void finish(wire::Reply reply) {
      if (done) std::exchange(done, nullptr)(std::move(reply));
    }
  };
  using PendingPtr = std::shared_ptr<Pending>;

  void write(const PendingPtr& pending) {
    const wire::Call& call = pending->call;
    const wire::Api& api = call.request.api;
    if (call.withdrawn()) return pending->finish(failed("withdrawn."));
    if (api.name == "ConsumerGroupDescribe") {
      return pending->finish(failed<UnsupportedRequest>("the broker is too old."));
    }
    const std::int16_t version =
        api.name == "Fetch" ? std::min(api.newest, cluster_.shape().fetch_version) : api.newest;
    const auto exchange = std::make_shared<Exchange>(Exchange{
        call.to.port, api, version, call.client_id, make_frame(api, version, call.request.write)});
    std::optional<Instant> arrival = travel(pending, "requests");
    if (!arrival) return;
    if (world_.chance(conditions_.twice_percent)) {
      // The connection breaks after the broker has read the request, and it goes again on another.
      world_.count("requests delivered twice");
      const auto first = std::make_shared<Exchange>(*exchange);
      first->respond = [](const auto&) {};
      deliver(*arrival, first);
      *arrival += world_.time(1ms, 20ms);
    }
    exchange->respond = [self = shared_from_this(), pending,
                         version](std::optional<std::string> frame) {
      self->carry_back(pending, version, std::move(frame));
    };
    deliver(*arrival, exchange);
  }

  // What is on its way arrives even if its sender has died or given up.
  void deliver(Instant time, const ExchangePtr& exchange) {
    world_.at(time, [&cluster = cluster_, exchange] { cluster.receive(exchange); });
  }

  void carry_back(const PendingPtr& pending, std::int16_t version,
                  std::optional<std::string> frame) {
    if (!frame) return disconnect(pending);
    const std::optional<Instant> arrival = travel(pending, "replies");
    if (!arrival) return;
    process_->at(*arrival, [pending, version, bytes = std::move(*frame)] {
      pending->finish({pending->call.to.text(), pending->call.request.api, version, bytes});
    });
  }

  void disconnect(const PendingPtr& pending) {
    process_->at(world_.now() + conditions_.latency,
                 [pending] { pending->finish(failed("the connection broke.")); });
  }

  // When a message arrives, if it does.
  std::optional<Instant> travel(const PendingPtr& pending, std::string_view what) {
    const auto note = [&](std::string_view fate, Instant until) {
      world_.count(fmt::format("{} {}", what, fate));
      world_.trace("network: {} of {} to {} {}", what, pending->call.request.api.name,
                   pending->call.to.text(), fate);
      conditions_.affected_until = std::max(conditions_.affected_until, until);
    };
    Instant arrival = world_.now() + world_.time(conditions_.latency / 2, conditions_.latency);
    if (world_.chance(conditions_.broken_percent)) {
      note("cut off", arrival);
      disconnect(pending);
      return std::nullopt;
    }
    if (world_.chance(conditions_.lost_percent)) {
      note("lost", pending->deadline);
      return std::nullopt;
    }
    if (world_.chance(conditions_.late_percent)) {
      arrival += world_.time(0ms, conditions_.longest_delay);
      note(arrival > pending->deadline ? "later than their timeout" : "late", arrival);
    }
    return arrival;
  }

  const std::shared_ptr<Process> process_;
  World& world_;
  KafkaCluster& cluster_;
  NetworkConditions& conditions_;
};

}  // namespace

std::shared_ptr<wire::Network> make_simulated_network(std::shared_ptr<Process> process,
                                                      KafkaCluster& cluster,
                                                      NetworkConditions& conditions) {
  return std::make_shared<SimulatedNetwork>(std::move(process), cluster, conditions);
}

}  // namespace weir::kafka::simulation
