#pragma once

#include <deque>
#include <list>

#include <boost/asio/co_spawn.hpp>

#include "connectors/kafka/net/connection.h"
#include "connectors/kafka/net/io_threads.h"

// For network.cpp alone, because Asio is slow to compile.
namespace weir::kafka::wire {

// Connections to one broker, which all tasks share. Safe from any thread.
//
// A broker works on one request of a connection at a time, so each call or pipeline takes a
// connection to itself. Quick calls queue for a few. One that is slow no longer counts against
// these, so it delays the others only for a moment.
class ConnectionPool : public std::enable_shared_from_this<ConnectionPool> {
 public:
  using GiveBack = std::function<void(bool intact)>;
  using Borrower = std::function<void(std::shared_ptr<Connection>, GiveBack)>;

  // With no `quick_calls`, the broker is expected to hold each call, so none queues for another.
  ConnectionPool(std::shared_ptr<ConnectionSettings> settings, BrokerAddress address,
                 std::optional<std::size_t> quick_calls)
      : settings_(std::move(settings)), address_(std::move(address)), quick_calls_(quick_calls) {}

  void send(Call call, Network::Done done) {
    const Instant deadline = steady_clock::now() + call.timeout;
    const MutexLock lock(mutex_);
    // A kept connection can show that the broker answers, and it may take no further ones.
    if (!call.request.write && (in_flight_ > 0 || !idle_.empty())) call.request = api_versions();
    Requests& queue = call.request.write ? waiting_ : probes_;
    queue.push_back(std::make_shared<InFlightRequest>(
        InFlightRequest{std::move(call), std::move(done), deadline}));
    dispatch();
  }

  // Calls `borrower` on the thread of a connection that is ready, or else `refused`.
  void lend(Instant deadline, Borrower borrower, Network::Done refused) {
    const MutexLock lock(mutex_);
    waiting_.push_back(std::make_shared<InFlightRequest>(
        InFlightRequest{{}, std::move(refused), deadline, std::move(borrower)}));
    dispatch();
  }

  // Whether calls wait because the broker takes no more connections.
  [[nodiscard]] bool is_short() {
    const MutexLock lock(mutex_);
    return !waiting_.empty() && steady_clock::now() < open_after_;
  }

  [[nodiscard]] Reply timed_out() const {
    return Reply(std::make_exception_ptr(Connection::timed_out(settings_->cluster, address_)));
  }

  [[nodiscard]] asio::io_context& io() const { return io_; }

 private:
  static constexpr Millis kSlowCall{50};
  static constexpr Millis kOpenBackoff{500};
  static constexpr Millis kSpareIdleTime{5'000};
  static constexpr std::size_t kKeptConnections = 8;
  static constexpr std::size_t kOpeningAtOnce = 16;  // A broker's listen backlog is 50 by default.

  struct InFlightRequest {
    Call call;
    Network::Done done;
    Instant deadline;
    Borrower borrower{};
  };
  using Requests = std::deque<std::shared_ptr<InFlightRequest>>;

  struct Idle {
    std::shared_ptr<Connection> connection;
    Instant since;
  };

  void dispatch() REQUIRES(mutex_) {
    const Instant now = steady_clock::now();
    while (!waiting_.empty() && !idle_.empty()) {
      // The one that was used last, so that spare ones grow old and go.
      const std::shared_ptr<Connection> connection = std::move(idle_.back().connection);
      idle_.pop_back();
      if (!connection->reusable()) continue;
      // Other calls are sent again if that turns out to be so.
      if (waiting_.front()->borrower && connection->closed_by_broker()) continue;
      start(connection, waiting_.front(), now);
      waiting_.pop_front();
    }
    const auto quick = [&]() REQUIRES(mutex_) {
      std::size_t count = opening_;
      for (auto each = started_.rbegin();
           each != started_.rend() && now - *each < kSlowCall && count < quick_calls_; ++each) {
        ++count;
      }
      return count;
    };
    while (now >= open_after_ && opening_ < std::min(waiting_.size(), kOpeningAtOnce) &&
           (!quick_calls_ || quick() < quick_calls_)) {
      open(now);
    }
    if (!probes_.empty() && opening_ == 0) open(now);
    if (!waiting_.empty() || !probes_.empty()) {
      review_at(now + kSlowCall / 2);
    } else if (!idle_.empty()) {
      review_at(now + kSpareIdleTime);
    }
  }

  void start(const std::shared_ptr<Connection>& connection,
             const std::shared_ptr<InFlightRequest>& request, Instant now) REQUIRES(mutex_) {
    ++in_flight_;
    std::optional<std::list<Instant>::iterator> entry;
    if (quick_calls_) entry = started_.insert(started_.end(), now);
    const GiveBack give_back = [self = shared_from_this(), connection, entry](bool intact) {
      const MutexLock lock(self->mutex_);
      --self->in_flight_;
      if (entry) self->started_.erase(*entry);
      // A load balancer that has dropped one connection without a word has dropped them all.
      if (connection->abandoned()) self->idle_.clear();
      if (intact) self->idle_.push_back({connection, steady_clock::now()});
      self->dispatch();
    };
    if (request->borrower) {
      asio::post(connection->executor(), [=] { request->borrower(connection, give_back); });
      return;
    }
    run(connection, request, request->deadline,
        [request, give_back](const std::exception_ptr& failure, Reply reply) {
          give_back(failure == nullptr);
          request->done(failure ? Reply(failure) : std::move(reply));
        });
  }

  void open(Instant now) REQUIRES(mutex_) {
    ++opening_;
    const auto connection =
        std::make_shared<Connection>(IoThreads::instance().next(), settings_, address_);
    run(connection, nullptr, now + settings_->setup_timeout,
        [self = shared_from_this(), connection](const std::exception_ptr& failure, const Reply&) {
          MutexLock lock(self->mutex_);
          --self->opening_;
          Requests ended = std::exchange(self->probes_, {});
          if (!failure) {
            self->idle_.push_back({connection, steady_clock::now()});
          } else if (self->in_flight_ > 0) {
            // The broker may only limit its connections, and one will come free.
            self->open_after_ = steady_clock::now() + kOpenBackoff;
          } else {
            std::ranges::move(std::exchange(self->waiting_, {}), std::back_inserter(ended));
          }
          if (!failure) self->dispatch();
          lock.unlock();
          for (const auto& request : ended) request->done(Reply(failure));
        });
  }

  using Ended = std::function<void(const std::exception_ptr&, Reply)>;
  static void run(const std::shared_ptr<Connection>& connection,
                  const std::shared_ptr<InFlightRequest>& request, Instant deadline, Ended ended) {
    // Posted, since co_spawn may start at once, and the caller holds the lock.
    asio::post(connection->executor(), [=, ended = std::move(ended)]() mutable {
      asio::co_spawn(
          connection->executor(), connection->run(request ? &request->call : nullptr, deadline),
          [connection, ended = std::move(ended)](const std::exception_ptr& failure, Reply reply) {
            connection->finish();
            ended(failure, std::move(reply));
          });
    });
  }

  void review_at(Instant time) REQUIRES(mutex_) {
    if (review_at_ <= time) return;
    review_at_ = time;
    IoThreads::run_at(io_, time, [weak = weak_from_this(), time] {
      if (const auto self = weak.lock()) self->review(time);
    });
  }

  void review(Instant time) {
    const Instant now = steady_clock::now();
    Requests late;
    MutexLock lock(mutex_);
    if (time != review_at_) return;
    review_at_ = Instant::max();
    for (Requests* requests : {&waiting_, &probes_}) {
      std::erase_if(*requests, [&](const auto& request) {
        if (now < request->deadline && !request->call.withdrawn()) return false;
        late.push_back(request);
        return true;
      });
    }
    std::erase_if(idle_, [](const Idle& each) { return !each.connection->reusable(); });
    while (idle_.size() > kKeptConnections && now - idle_.front().since >= kSpareIdleTime) {
      idle_.pop_front();
    }
    dispatch();
    lock.unlock();
    for (const auto& request : late) request->done(timed_out());
  }

  const std::shared_ptr<ConnectionSettings> settings_;
  const BrokerAddress address_;
  const std::optional<std::size_t> quick_calls_;
  asio::io_context& io_ = IoThreads::instance().next();

  Mutex mutex_;
  Requests waiting_ GUARDED_BY(mutex_);
  Requests probes_ GUARDED_BY(mutex_);  // These wait for a new connection, and do not use it.
  std::deque<Idle> idle_ GUARDED_BY(mutex_);
  std::list<Instant> started_
      GUARDED_BY(mutex_);  // When each call in flight began, if calls are quick.
  std::size_t in_flight_ GUARDED_BY(mutex_) = 0;
  std::size_t opening_ GUARDED_BY(mutex_) = 0;
  Instant open_after_ GUARDED_BY(mutex_);
  Instant review_at_ GUARDED_BY(mutex_) = Instant::max();
};

}  // namespace weir::kafka::wire
