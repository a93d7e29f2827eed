#include "tests/connectors/kafka/simulation/model/simulated_network.h"

#include <algorithm>
#include <deque>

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
    pending->sent_at = world_.now();
    if (const void* token = pending->call.pipeline.get()) join_pipeline(pipelines_[token], pending);
    process_->at(deadline, [pending] {
      if (pending->done) pending->fail("no answer in time.");
    });
    // A process that wakes may run its jobs in any order.
    if (pending->connection) {
      pending->connection->unwritten.push_back(pending);
      return process_->at(world_.now(), [self = shared_from_this(), own = pending->connection] {
        const PendingPtr next = own->unwritten.front();
        own->unwritten.pop_front();
        self->write(next);
      });
    }
    process_->at(world_.now(), [self = shared_from_this(), pending] { self->write(pending); });
  }

 private:
  struct Pending;
  using PendingPtr = std::shared_ptr<Pending>;

  // A pipeline's. Its messages keep their order, and the broker takes one request at a time.
  struct Connection {
    bool broken = false;  // As the client sees it.
    bool closed = false;  // By the broker.
    bool losing = false;  // Nothing gets past a request that is lost.
    std::vector<std::weak_ptr<Pending>> calls;
    std::deque<PendingPtr> unwritten;
    Instant last_arrival;
    std::deque<ExchangePtr> at_broker;  // The first is being served.
  };

  struct Pending {
    wire::Call call;
    Done done;
    Instant deadline;
    Instant sent_at;
    std::shared_ptr<Connection> connection;
    std::optional<wire::Reply> early_reply;  // While an earlier call has none.

    void fail(const char* cause) {
      finish(failed(cause));
      if (!connection || std::exchange(connection->broken, true)) return;
      for (const auto& each : connection->calls) {
        if (const PendingPtr other = each.lock()) other->finish(failed("the connection broke."));
      }
    }

    void answer(wire::Reply arrived) {
      if (!connection) return finish(std::move(arrived));
      early_reply = std::move(arrived);
      for (const auto& each : connection->calls) {
        const PendingPtr next = each.lock();
        if (!next || !next->done) continue;
        if (!next->early_reply) return;
        next->finish(std::move(*next->early_reply));
      }
    }

    void finish(wire::Reply reply) {
      if (done) std::exchange(done, nullptr)(std::move(reply));
    }
  };

  void join_pipeline(std::weak_ptr<Connection>& known, const PendingPtr& pending) {
    std::shared_ptr<Connection> connection = known.lock();
    if (!connection || connection->broken) known = connection = std::make_shared<Connection>();
    std::erase_if(connection->calls, [](const auto& each) {
      const PendingPtr call = each.lock();
      return !call || !call->done;
    });
    if (!connection->calls.empty()) world_.count("requests behind others in a pipeline");
    connection->calls.push_back(pending);
    pending->connection = std::move(connection);
  }

  void write_in_order(const PendingPtr& pending, const ExchangePtr& exchange) {
    const std::shared_ptr<Connection> connection = pending->connection;
    const std::optional<Instant> arrival = travel(pending, "requests");
    connection->losing |= !arrival;
    if (connection->losing) return;
    // Weak, or a broker that never answers would leave a circle.
    exchange->respond = [self = shared_from_this(), weak = std::weak_ptr(pending),
                         queue = std::weak_ptr(connection),
                         version = exchange->version](std::optional<std::string> frame) {
      const bool goes_on = frame.has_value();
      if (const PendingPtr call = weak.lock()) self->carry_back(call, version, std::move(frame));
      const std::shared_ptr<Connection> own = queue.lock();
      if (!own) return;
      own->closed |= !goes_on;
      own->at_broker.pop_front();
      if (goes_on && !own->at_broker.empty())
        self->deliver(self->world_.now(), own->at_broker.front());
    };
    connection->last_arrival = std::max(connection->last_arrival, *arrival);
    world_.at(connection->last_arrival, [&cluster = cluster_, connection, exchange] {
      connection->at_broker.push_back(exchange);
      if (connection->at_broker.size() == 1 && !connection->closed) cluster.receive(exchange);
    });
  }

  void write(const PendingPtr& pending) {
    const wire::Call& call = pending->call;
    const wire::Api& api = call.request.api;
    if (pending->connection && pending->connection->broken) return;
    if (call.withdrawn()) return pending->fail("withdrawn.");
    if (call.longest_halt && world_.now() - pending->sent_at > *call.longest_halt) {
      return pending->fail("the process was halted.");
    }
    if (api.name == "ConsumerGroupDescribe") {
      return pending->finish(failed<UnsupportedRequest>("the broker is too old."));
    }
    const std::int16_t version =
        api.name == "Fetch" ? std::min(api.newest, cluster_.shape().fetch_version) : api.newest;
    const auto exchange = std::make_shared<Exchange>(Exchange{
        call.to.port, api, version, call.client_id, make_frame(api, version, call.request.write)});
    if (pending->connection) return write_in_order(pending, exchange);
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
      pending->answer({pending->call.to.text(), pending->call.request.api, version, bytes});
    });
  }

  void disconnect(const PendingPtr& pending) {
    process_->at(world_.now() + conditions_.latency,
                 [pending] { pending->fail("the connection broke."); });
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
  std::map<const void*, std::weak_ptr<Connection>> pipelines_;
};

}  // namespace

std::shared_ptr<wire::Network> make_simulated_network(std::shared_ptr<Process> process,
                                                      KafkaCluster& cluster,
                                                      NetworkConditions& conditions) {
  return std::make_shared<SimulatedNetwork>(std::move(process), cluster, conditions);
}

}  // namespace weir::kafka::simulation
