#include "connectors/kafka/login/renewer.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "framework/api/background.h"
#include "framework/api/mutex.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// Logins wait out an outage this short, and after that fail at once with its cause.
constexpr Millis kShortOutage{2'000};
constexpr std::int64_t kRefetchAfterRefusalMs = 10'000;
// The wall clock may jump, as when a machine wakes up.
constexpr std::int64_t kLongestSleepMs = 10'000;

std::string utc_text(std::int64_t epoch_ms) {
  return fmt::format("{:%Y-%m-%d %H:%M:%S} UTC", fmt::gmtime(epoch_ms / 1000));
}

}  // namespace

bool Issued::usable_at(std::int64_t now_ms) const {
  if (!validity) return true;
  const std::int64_t tenth = (validity->until_ms - validity->from_ms) / 10;
  return now_ms < validity->until_ms - std::clamp<std::int64_t>(tenth, 0, 2'000);
}

std::int64_t Issued::renewal_at(std::int64_t now_ms) const {
  if (!validity) return now_ms + kept_for.count();
  return now_ms + std::max<std::int64_t>((validity->until_ms - now_ms) / 3 * 2, 500);
}

Millis renewal_backoff(int failures) {
  return std::min(Millis{100 << std::clamp(failures - 1, 0, 10)}, Millis{5'000});
}

class Renewer::State : public std::enable_shared_from_this<State> {
 public:
  State(std::string kind, std::string issuer, std::string cluster, Fetch fetch)
      : kind_(std::move(kind)),
        issuer_(std::move(issuer)),
        cluster_(std::move(cluster)),
        fetch_(std::move(fetch)) {}

  void start() {
    MutexLock lock(mutex_);
    if (std::exchange(started_, true)) return;
    lock.unlock();
    std::stop_source stop = run_in_background(std::bind_front(&State::run, shared_from_this()));
    lock.lock();
    stop_ = std::move(stop);
  }

  void stop() {
    MutexLock lock(mutex_);
    std::stop_source stop = stop_;
    lock.unlock();
    stop.request_stop();
  }

  Issued get(Instant deadline) {
    start();
    MutexLock lock(mutex_);
    for (;;) {
      if (issued_ && issued_->usable_at(system_clock().epoch_ms())) return *issued_;
      if (failures_ > 0) {
        if (!retriable_) throw std::runtime_error(failure_);
        deadline = std::min(deadline, failing_since_ + kShortOutage);
      } else if (std::exchange(due_ms_, 0) != 0) {
        changed_.notify_all();
      }
      if (system_clock().now() >= deadline) {
        throw RetriableError(failures_ > 0 ? failure_
                                           : fmt::format("{} has not answered yet", issuer_));
      }
      changed_.wait_until(lock, deadline);
    }
  }

  void note_refusal(const Issued& issued) {
    if (!issued.usable_at(system_clock().epoch_ms())) {
      throw RetriableError(fmt::format("the {} expired on the way", noun()));
    }
    const MutexLock lock(mutex_);
    due_ms_ = std::min(due_ms_, fetched_ms_ + kRefetchAfterRefusalMs);
    changed_.notify_all();
  }

  std::optional<SecretStatus> status() {
    const MutexLock lock(mutex_);
    if (!started_) return std::nullopt;
    return SecretStatus{kind_, cluster_, issued_ ? issued_->validity : std::nullopt, failures_ > 0};
  }

 private:
  [[nodiscard]] std::string noun() const {
    std::string words = kind_;
    std::ranges::replace(words, '_', ' ');
    return words;
  }

  void run(const std::stop_token& stop) {
    while (await_turn(stop)) {
      try {
        succeed(fetch_(stop));
      } catch (const std::exception& error) {
        if (stop.stop_requested()) return;
        fail(error.what(), dynamic_cast<const RetriableError*>(&error) != nullptr);
      }
    }
  }

  bool await_turn(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    while (!stop.stop_requested()) {
      const std::int64_t due = due_ms_;
      const std::int64_t left = due - system_clock().epoch_ms();
      if (left <= 0) return true;
      changed_.wait_for(lock, stop, Millis{std::min(left, kLongestSleepMs)},
                        [&]() REQUIRES(mutex_) { return due_ms_ != due; });
    }
    return false;
  }

  void succeed(Issued issued) {
    const std::int64_t now = system_clock().epoch_ms();
    if (issued.validity && !issued.usable_at(now)) {
      throw RetriableError(
          fmt::format("the {} from {} is valid only until {}. Renew it, or check this machine's "
                      "clock",
                      noun(), issuer_, utc_text(issued.validity->until_ms)));
    }
    const MutexLock lock(mutex_);
    if (std::exchange(warned_, false)) {
      log::info(fmt::format("renewed the {} for Kafka at {}", noun(), cluster_));
    }
    failures_ = 0;
    fetched_ms_ = now;
    due_ms_ = issued.renewal_at(now);
    issued_ = std::move(issued);
    changed_.notify_all();
  }

  // With nothing to keep, the logins report the failure.
  void fail(const std::string& failure, bool retriable) {
    const MutexLock lock(mutex_);
    if (failures_ == 0) failing_since_ = system_clock().now();
    failures_ = std::min(failures_ + 1, 1'000);
    failure_ = failure;
    retriable_ = retriable;
    // An issuer may lock an account that fails too often.
    const Millis pause = renewal_backoff(retriable ? failures_ : failures_ + 4);
    due_ms_ = system_clock().epoch_ms() + pause.count();
    changed_.notify_all();
    if (!issued_ || std::exchange(warned_, true)) return;
    log::warning(fmt::format(
        "cannot renew the {} for Kafka at {}, and will try again: {}.{}", noun(), cluster_, failure,
        issued_->validity
            ? " What weir has lasts until " + utc_text(issued_->validity->until_ms) + "."
            : ""));
  }

  const std::string kind_;
  const std::string issuer_;
  const std::string cluster_;
  const Fetch fetch_;

  Mutex mutex_;
  std::condition_variable_any changed_;
  bool started_ GUARDED_BY(mutex_) = false;
  std::stop_source stop_ GUARDED_BY(mutex_);
  std::optional<Issued> issued_ GUARDED_BY(mutex_);
  std::int64_t fetched_ms_ GUARDED_BY(mutex_) = 0;
  std::int64_t due_ms_ GUARDED_BY(mutex_) = 0;
  int failures_ GUARDED_BY(mutex_) = 0;
  Instant failing_since_ GUARDED_BY(mutex_);
  std::string failure_ GUARDED_BY(mutex_);
  bool retriable_ GUARDED_BY(mutex_) = true;
  bool warned_ GUARDED_BY(mutex_) = false;
};

Renewer::Renewer(std::string kind, std::string issuer, std::string cluster, Fetch fetch)
    : state_(std::make_shared<State>(std::move(kind), std::move(issuer), std::move(cluster),
                                     std::move(fetch))) {}

Renewer::~Renewer() { state_->stop(); }

void Renewer::start() { state_->start(); }

Issued Renewer::get(Instant deadline) { return state_->get(deadline); }

void Renewer::note_refusal(const Issued& issued) { state_->note_refusal(issued); }

std::optional<SecretStatus> Renewer::status() const { return state_->status(); }

}  // namespace weir::kafka
