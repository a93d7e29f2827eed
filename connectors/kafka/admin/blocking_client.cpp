#include "connectors/kafka/admin/blocking_client.h"

#include <fmt/format.h>

#include <atomic>
#include <utility>

namespace weir::kafka::wire {

BlockingClient::BlockingClient(const Cluster& cluster)
    : address_(cluster.address()), shared_(ClusterClient::shared(cluster)) {}

BlockingClient::Outcome BlockingClient::run(std::vector<Call> calls, Instant deadline,
                                            bool one_is_enough) {
  throw_if_cancelled();
  const std::size_t count = calls.size();
  // The signal's mutex guards it. Once this call returns, what is still unsent is withdrawn.
  const auto outcome =
      std::make_shared<Outcome>(Outcome{std::vector<Reply>(count), std::vector<Instant>(count)});
  for (std::size_t index = 0; index < count; ++index) {
    calls[index].timeout = std::chrono::ceil<Millis>(deadline - shared_->clock().now());
    calls[index].owner = outcome;
    shared_->network().send(std::move(calls[index]),
                            [signal = signal_, weak = std::weak_ptr(outcome), index](Reply reply) {
                              const MutexLock lock(signal->mutex);
                              const std::shared_ptr<Outcome> own = weak.lock();
                              if (!own || own->replies.empty()) return;
                              if (reply.ok() && !own->first_success) own->first_success = index;
                              own->replies[index] = std::move(reply);
                              own->replied_at[index] = std::chrono::steady_clock::now();
                              ++own->ended;
                              signal->changed.notify_all();
                            });
  }
  Signal& signal = *signal_;
  MutexLock lock(signal.mutex);
  signal.changed.wait(lock, [&]() REQUIRES(signal.mutex) {
    return signal.cancelled || outcome->ended == count || (one_is_enough && outcome->first_success);
  });
  Outcome result = std::exchange(*outcome, {});
  lock.unlock();
  throw_if_cancelled();
  return result;
}

std::vector<Reply> BlockingClient::exchange(std::vector<Call> calls, Instant deadline) {
  return run(std::move(calls), deadline, false).replies;
}

std::vector<std::optional<Instant::duration>> BlockingClient::time(std::vector<Call> calls,
                                                                   Instant deadline) {
  // A request is encoded only once its connection is ready, on that connection's thread.
  const auto written_at = std::make_shared<std::vector<std::atomic<Instant>>>(calls.size());
  for (std::size_t index = 0; index < calls.size(); ++index) {
    auto& write = calls[index].request.write;
    write = [written_at, index, body = write](Writer& out) {
      (*written_at)[index] = std::chrono::steady_clock::now();
      body(out);
    };
  }
  const Outcome outcome = run(std::move(calls), deadline, false);
  std::vector<std::optional<Instant::duration>> times(outcome.replies.size());
  for (std::size_t index = 0; index < times.size(); ++index) {
    if (!outcome.replies[index].ok()) continue;
    times[index] = outcome.replied_at[index] - (*written_at)[index].load();
  }
  return times;
}

BrokerAddress BlockingClient::first_ready(const std::vector<BrokerAddress>& brokers,
                                          Instant deadline) {
  std::vector<Call> calls;
  for (const BrokerAddress& broker : brokers) calls.push_back({broker});
  const Outcome outcome = run(std::move(calls), deadline, true);
  if (outcome.first_success) return brokers[*outcome.first_success];
  // A refusal says more than "no answer", so it is the one that passes through here.
  std::string first;
  std::vector<std::string> others;
  for (std::size_t index = 0; index < brokers.size(); ++index) {
    try {
      outcome.replies[index].check();
    } catch (const RetriableError& error) {
      if (index == 0) first = error.what();
      if (index > 0) others.push_back(brokers[index].text());
    }
  }
  if (others.empty()) throw RetriableError(first);
  throw RetriableError(fmt::format("{} Also tried: {}.", first, fmt::join(others, ", ")));
}

void BlockingClient::pause(Millis duration) {
  Signal& signal = *signal_;
  MutexLock lock(signal.mutex);
  signal.changed.wait_for(lock, duration,
                          [&]() REQUIRES(signal.mutex) { return signal.cancelled; });
  lock.unlock();
  throw_if_cancelled();
}

void BlockingClient::throw_if_cancelled() const {
  const MutexLock lock(signal_->mutex);
  if (!signal_->cancelled) return;
  throw RetriableError(fmt::format("a request to Kafka at {} was cancelled.", address_));
}

void BlockingClient::cancel() {
  const MutexLock lock(signal_->mutex);
  signal_->cancelled = true;
  signal_->changed.notify_all();
}

}  // namespace weir::kafka::wire
