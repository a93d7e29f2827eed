#include "connectors/kafka/net/network.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

#include "connectors/kafka/net/connection.h"

namespace weir::kafka::wire {
namespace {

std::optional<asio::ssl::context> tls_for(const Cluster& cluster) {
  if (!cluster.uses_tls()) return std::nullopt;
  asio::ssl::context tls(asio::ssl::context::tls_client);
  configure_tls(tls.native_handle(), cluster);
  return tls;
}

struct Job {
  std::unique_ptr<Connection> connection;
  const Request* request = nullptr;
  Reply reply;
  enum class Progress { kRunning, kFailed, kDone } progress = Progress::kRunning;
};

// A final refusal says more than "no answer", so it is the one to report.
[[noreturn]] void throw_most_telling(const std::vector<Job>& jobs) {
  std::string first;
  std::vector<std::string> others;
  for (const Job& job : jobs) {
    try {
      job.reply.check();
    } catch (const RetriableError& error) {
      if (first.empty()) {
        first = error.what();
      } else {
        others.push_back(job.connection->address().text());
      }
    }
  }
  if (others.empty()) throw RetriableError(first);
  throw RetriableError(fmt::format("{} Also tried: {}.", first, fmt::join(others, ", ")));
}

struct Errand {
  Call call;
  Millis timeout;
  Courier::Done done;
  asio::steady_timer timer;
  std::unique_ptr<Connection> connection;  // Null once it is over.
};

void abandon_after(const std::shared_ptr<Errand>& errand, Millis patience) {
  errand->timer.expires_after(patience);
  errand->timer.async_wait([errand](const boost::system::error_code& cancelled) {
    if (cancelled || !errand->connection) return;
    errand->connection->abandon();
    abandon_after(errand, 1ms);
  });
}

}  // namespace

Reply::Reply(std::string from, const Api& api, std::int16_t version, std::string frame)
    : from_(std::move(from)), api_(api), version_(version), frame_(std::move(frame)) {}

void Reply::refuse(const MalformedReply& fault) const {
  throw std::runtime_error(fmt::format(
      "Kafka at {} sent a {} reply that weir cannot use: {}. Check that this is a Kafka broker.",
      from_, api_.name, fault.what()));
}

struct Network::State {
  explicit State(Cluster settings) : cluster(std::move(settings)), tls(tls_for(cluster)) {}

  Job job_for(const BrokerAddress& address, const Request* request) {
    if (auto kept = idle.extract(address)) return {std::move(kept.mapped()), request};
    return {std::make_unique<Connection>(io, cluster, tls ? &*tls : nullptr, address), request};
  }

  void keep(Job& job) {
    const BrokerAddress address = job.connection->address();
    if (job.progress == Job::Progress::kDone) idle[address] = std::move(job.connection);
  }

  // Until `enough` jobs have succeeded, all have ended or time is up. None is running afterwards.
  void run(std::vector<Job>& jobs, std::size_t enough, Deadline deadline) {
    std::erase_if(idle, [](const auto& entry) { return !entry.second->reusable(); });
    std::size_t running = jobs.size();
    for (Job& job : jobs) {
      const auto ended = [&, job = &job](const std::exception_ptr& failure, Reply reply) {
        job->reply = failure ? Reply(failure) : std::move(reply);
        job->progress = failure ? Job::Progress::kFailed : Job::Progress::kDone;
        --running;
        if (!failure && enough > 0) --enough;
      };
      asio::co_spawn(io, job.connection->run(job.request), ended);
    }
    io.restart();
    while (running > 0 && enough > 0 && !cancelled && io.run_one_until(deadline) > 0) continue;
    while (running > 0) {
      // Again and again, because Asio opens a socket anew to try a host's next address.
      for (Job& job : jobs) {
        if (job.progress == Job::Progress::kRunning) job.connection->abandon();
      }
      io.restart();
      io.run_for(1ms);
    }
  }

  Cluster cluster;
  asio::io_context io;
  std::optional<asio::ssl::context> tls;
  std::map<BrokerAddress, std::unique_ptr<Connection>> idle;
  std::atomic<bool> cancelled = false;
};

Network::Network(Cluster cluster) : state_(std::make_unique<State>(std::move(cluster))) {}

Network::~Network() = default;

std::vector<Reply> Network::exchange(const std::vector<Call>& calls, Deadline deadline) {
  check_not_cancelled();
  std::vector<Job> jobs;
  for (const Call& call : calls) jobs.push_back(state_->job_for(call.to, &call.request));
  state_->run(jobs, jobs.size(), deadline);
  check_not_cancelled();
  std::vector<Reply> replies;
  for (Job& job : jobs) {
    replies.push_back(std::move(job.reply));
    state_->keep(job);
  }
  return replies;
}

BrokerAddress Network::first_ready(const std::vector<BrokerAddress>& brokers, Deadline deadline) {
  check_not_cancelled();
  std::vector<Job> jobs;
  for (const BrokerAddress& broker : brokers) {
    state_->idle.erase(broker);  // Only a new connection shows that the broker still answers.
    jobs.push_back(state_->job_for(broker, nullptr));
  }
  state_->run(jobs, 1, deadline);
  check_not_cancelled();
  const auto ready = std::ranges::find(jobs, Job::Progress::kDone, &Job::progress);
  if (ready == jobs.end()) throw_most_telling(jobs);
  state_->keep(*ready);
  return brokers[ready - jobs.begin()];
}

void Network::pause(std::chrono::milliseconds duration) {
  const auto busy = asio::make_work_guard(state_->io);
  const Deadline end = steady_clock::now() + duration;
  state_->io.restart();
  while (!state_->cancelled && state_->io.run_one_until(end) > 0) continue;
  check_not_cancelled();
}

void Network::check_not_cancelled() const {
  if (!state_->cancelled) return;
  throw RetriableError(
      fmt::format("a request to Kafka at {} was cancelled.", state_->cluster.address()));
}

void Network::cancel() {
  state_->cancelled = true;
  asio::post(state_->io, [] {});
}

struct Courier::State {
  explicit State(Cluster settings) : cluster(std::move(settings)), tls(tls_for(cluster)) {}

  // The one that was used last, so that spare ones grow old and go.
  std::unique_ptr<Connection> connection_to(const BrokerAddress& address) {
    std::erase_if(idle, [](const auto& each) { return !each->reusable(); });
    const auto kept = std::ranges::find(idle, address, &Connection::address);
    if (kept == idle.end()) {
      return std::make_unique<Connection>(io, cluster, tls ? &*tls : nullptr, address);
    }
    std::unique_ptr<Connection> connection = std::move(*kept);
    idle.erase(kept);
    return connection;
  }

  awaitable<Reply> carry(std::shared_ptr<Errand> errand) {
    errand->connection = connection_to(errand->call.to);
    if (!errand->connection->reusable()) {
      abandon_after(errand, setup_timeout);
      co_await errand->connection->run(nullptr);
    }
    abandon_after(errand, errand->timeout);
    co_return co_await errand->connection->run(&errand->call.request);
  }

  void finish(Errand& errand, const std::exception_ptr& failure, Reply reply) {
    errand.timer.cancel();
    if (!failure) idle.insert(idle.begin(), std::move(errand.connection));
    errand.connection.reset();
    errand.done(failure ? Reply(failure) : std::move(reply));
  }

  Cluster cluster;
  Millis setup_timeout{number_setting(cluster, {"socket.connection.setup.timeout.ms"}, 10'000)};
  std::optional<asio::ssl::context> tls;
  asio::io_context io;
  std::vector<std::unique_ptr<Connection>> idle;
  std::thread thread;
};

Courier::Courier(Cluster cluster) : state_(std::make_unique<State>(std::move(cluster))) {
  state_->thread = std::thread([&io = state_->io] {
    const auto busy = asio::make_work_guard(io);
    io.run();
  });
}

Courier::~Courier() {
  state_->io.stop();
  state_->thread.join();
}

void Courier::send(Call call, Millis timeout, Done done) {
  State* state = state_.get();
  const auto errand = std::make_shared<Errand>(
      Errand{std::move(call), timeout, std::move(done), asio::steady_timer(state->io)});
  asio::co_spawn(state->io, state->carry(errand),
                 [state, errand](const std::exception_ptr& failure, Reply reply) {
                   state->finish(*errand, failure, std::move(reply));
                 });
}

void Courier::run_at(Deadline time, std::function<void()> job) {
  const auto timer = std::make_shared<asio::steady_timer>(state_->io, time);
  timer->async_wait([timer, job = std::move(job)](const boost::system::error_code&) { job(); });
}

}  // namespace weir::kafka::wire
