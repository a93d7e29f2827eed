#pragma once

#include <ctime>
#include <deque>

#include "connectors/kafka/net/connection_pool.h"

// For network.cpp alone, because Asio is slow to compile.
namespace weir::kafka::wire {

// The calls that have one Call::pipeline. It borrows a connection only while it has any, and
// changes to another only while none is under way, which keeps their order. Safe from any thread.
class Pipeline : public std::enable_shared_from_this<Pipeline> {
 public:
  explicit Pipeline(std::shared_ptr<ConnectionPool> pool) : pool_(std::move(pool)) {}

  void send(Call call, Network::Done done) {
    const Instant deadline = steady_clock::now() + call.timeout;
    const bool held = call.held;
    MutexLock lock(mutex_);
    measure_halt();
    unwritten_.push_back(
        std::make_shared<Entry>(Entry{std::move(call), std::move(done), deadline, awake_at_}));
    if (!std::exchange(ticking_, true)) tick_later();
    lock.unlock();
    if (!held) flush();
  }

  // It wakes a thread only without the lock, at which that one would have to sleep again.
  void flush() {
    MutexLock lock(mutex_);
    if (loan_) {
      const auto executor = loan_->connection->executor();
      lock.unlock();
      asio::post(executor, [self = shared_from_this()] { self->advance(); });
    } else if (!unwritten_.empty() && !std::exchange(borrowing_, true)) {
      const Instant deadline = unwritten_.front()->deadline;
      lock.unlock();
      pool_->lend(deadline, std::bind_front(&Pipeline::take_loan, shared_from_this()),
                  std::bind_front(&Pipeline::take_refusal, shared_from_this()));
    }
  }

 private:
  // How often deadlines are checked, and the process shows that it is running.
  static constexpr Millis kTick{50};

  struct Entry {
    Call call;
    Network::Done done;
    Instant deadline;
    Instant::duration sent_at;
    Instant::duration halt{};  // The longest since then.
    Connection::Written written{};
  };
  using Entries = std::deque<std::shared_ptr<Entry>>;

  struct Loan {
    std::shared_ptr<Connection> connection;
    ConnectionPool::GiveBack give_back;
    bool used = false;
    bool writing = false;
    bool awaiting_several = false;  // Of the replies.
    bool reading = false;
    std::exception_ptr failure{};
  };

  // Unlike the steady clock, this one runs on while the machine is suspended.
  static Instant::duration uptime() {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
  }

  // Ticks go on during a wait for a slow link or broker, so only a halt leaves a gap between them.
  void measure_halt() REQUIRES(mutex_) {
    const Instant::duration now = uptime();
    for (const auto& entry : unwritten_) {
      entry->halt = std::max(entry->halt, now - std::max(awake_at_, entry->sent_at) - kTick);
    }
    awake_at_ = now;
  }

  void tick_later() REQUIRES(mutex_) {
    IoThreads::run_at(pool_->io(), next_multiple(steady_clock::now(), kTick),
                      [self = shared_from_this()] { self->tick(); });
  }

  void tick() {
    MutexLock lock(mutex_);
    measure_halt();
    ticking_ = !unwritten_.empty() || !unanswered_.empty();
    if (ticking_) tick_later();
    if (loan_ && loan_->awaiting_several) {
      asio::post(loan_->connection->executor(),
                 [self = shared_from_this()] { self->take_any_reply(); });
    }
    if (!is_late()) return;
    if (loan_) {
      asio::post(loan_->connection->executor(), [self = shared_from_this()] { self->advance(); });
      return;
    }
    const Entries late = std::exchange(unwritten_, {});
    lock.unlock();
    for (const auto& entry : late) entry->done(pool_->timed_out());
  }

  [[nodiscard]] bool is_late() const REQUIRES(mutex_) {
    const auto late = [now = steady_clock::now()](const auto& entry) {
      return entry->deadline <= now;
    };
    return std::ranges::any_of(unanswered_, late) || std::ranges::any_of(unwritten_, late);
  }

  void take_loan(std::shared_ptr<Connection> connection, ConnectionPool::GiveBack give_back) {
    MutexLock lock(mutex_);
    borrowing_ = false;
    connection->guard_writes([this] { return may_write(); });
    loan_ = Loan{std::move(connection), std::move(give_back)};
    lock.unlock();
    advance();
  }

  void take_refusal(const Reply& failure) {
    MutexLock lock(mutex_);
    borrowing_ = false;
    const Entries failed = std::exchange(unwritten_, {});
    lock.unlock();
    for (const auto& entry : failed) entry->done(failure);
  }

  bool may_write() {
    const MutexLock lock(mutex_);
    measure_halt();
    const auto halted = std::ranges::find_if(unwritten_, [](const auto& each) {
      return each->call.longest_halt && each->halt >= *each->call.longest_halt;
    });
    if (halted == unwritten_.end()) return true;
    const Entry& entry = **halted;
    fail(std::make_exception_ptr(RetriableError(
        fmt::format("this process was halted for {} ms, so it gave up a request to Kafka at {}.",
                    std::chrono::floor<Millis>(entry.halt).count(), entry.call.to.text()))));
    return false;
  }

  // The first cause counts. Closing the connection ends the read and the write.
  void fail(const std::exception_ptr& failure) REQUIRES(mutex_) {
    if (!loan_->failure) loan_->failure = failure;
    loan_->connection->reset();
  }

  // Starts whatever can be done. All that uses the connection runs on its thread.
  void advance() {
    MutexLock lock(mutex_);
    if (!loan_ || !loan_->connection->is_own_thread()) return;  // It was meant for an earlier loan.
    if (!loan_->failure && is_late()) fail(loan_->connection->abandon());
    if (!loan_->failure && !loan_->writing && !unwritten_.empty()) start_write();
    if (!loan_->failure && !loan_->reading && !unanswered_.empty()) start_read();
    if (loan_->writing || loan_->reading) return await_replies();

    const Loan loan = *std::exchange(loan_, std::nullopt);
    loan.connection->guard_writes(nullptr);
    loan.give_back(loan.failure == nullptr);
    Entries failed = std::exchange(unanswered_, {});
    if (loan.failure) std::ranges::move(std::exchange(unwritten_, {}), std::back_inserter(failed));
    const bool has_more = !unwritten_.empty();
    lock.unlock();
    if (has_more) flush();
    for (const auto& entry : failed) entry->done(Reply(loan.failure));
  }

  // The last is not waited for, so that the broker has work while the next calls are made.
  void await_replies() REQUIRES(mutex_) {
    std::size_t bytes = 0;
    std::size_t count = 0;
    for (; count + 1 < unanswered_.size() && unanswered_[count]->call.least_reply_bytes > 0;
         ++count) {
      bytes += unanswered_[count]->call.least_reply_bytes;
    }
    loan_->awaiting_several = count > 1;
    loan_->connection->await_replies(count > 1 ? bytes : 0);
  }

  // The broker may take long over one of them.
  void take_any_reply() {
    const MutexLock lock(mutex_);
    if (!loan_ || !loan_->connection->is_own_thread()) return;
    loan_->awaiting_several = false;
    loan_->connection->await_replies(0);
  }

  void start_write() REQUIRES(mutex_) {
    // It lets the pipeline run empty before the login expires, and when others lack a connection.
    if (loan_->used && (!loan_->connection->reusable() || pool_->is_short())) return;
    std::vector<const Call*> calls;  // Their entries stay while it writes.
    for (const auto& entry : unwritten_) {
      if (entry->call.withdrawn()) break;
      calls.push_back(&entry->call);
    }
    if (calls.empty()) return fail(std::make_exception_ptr(RetriableError("withdrawn")));
    loan_->used = loan_->writing = true;
    spawn([calls](Connection& connection) { return connection.write_calls(calls); },
          [this](const std::exception_ptr& failure, const std::vector<Connection::Written>& all) {
            const MutexLock lock(mutex_);
            loan_->writing = false;
            if (failure) return fail(failure);
            for (const Connection::Written& written : all) {
              unwritten_.front()->written = written;
              unanswered_.push_back(std::move(unwritten_.front()));
              unwritten_.pop_front();
            }
          });
  }

  void start_read() REQUIRES(mutex_) {
    const std::shared_ptr<Entry> entry = unanswered_.front();
    loan_->reading = true;
    spawn([entry](Connection& connection) { return connection.read_reply(entry->written); },
          [this, entry](const std::exception_ptr& failure, Reply reply) {
            MutexLock lock(mutex_);
            loan_->reading = false;
            if (failure) return fail(failure);
            unanswered_.pop_front();
            lock.unlock();
            entry->done(std::move(reply));
          });
  }

  // Posted, since co_spawn may start at once, and the caller holds the lock.
  void spawn(const auto& begin, const auto& ended) REQUIRES(mutex_) {
    const std::shared_ptr<Connection> connection = loan_->connection;
    asio::post(connection->executor(), [self = shared_from_this(), connection, begin, ended] {
      asio::co_spawn(connection->executor(), begin(*connection),
                     [self, ended](const std::exception_ptr& failure, auto&& result) {
                       ended(failure, std::forward<decltype(result)>(result));
                       self->advance();
                     });
    });
  }

  const std::shared_ptr<ConnectionPool> pool_;

  Mutex mutex_;
  Entries unwritten_ GUARDED_BY(mutex_);  // The first few may be written in part.
  Entries unanswered_ GUARDED_BY(mutex_);
  std::optional<Loan> loan_ GUARDED_BY(mutex_);
  bool borrowing_ GUARDED_BY(mutex_) = false;
  bool ticking_ GUARDED_BY(mutex_) = false;
  Instant::duration awake_at_ GUARDED_BY(mutex_){};
};

}  // namespace weir::kafka::wire
