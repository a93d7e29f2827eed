#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/protocol/codec.h"
#include "connectors/kafka/records/buffer.h"
#include "weir/clock.h"
#include "weir/errors.h"

namespace weir::kafka::wire {

inline constexpr std::size_t kMaxReplyBytes = std::size_t{1} << 30;

struct Call {
  BrokerAddress to;
  Request request;        // With no `write`, the call only checks that the broker answers.
  Millis timeout{};       // From send(), so with any wait for a connection.
  std::string client_id;  // Empty for the cluster's.

  // Once this has expired, a request that is not yet written fails instead.
  std::optional<std::weak_ptr<const void>> owner;

  // Calls with the same one go to one broker. They reach it in their order and at most once, and
  // none waits for the reply to another. When one fails, those that are under way fail too.
  std::shared_ptr<const void> pipeline;

  // Such a call fails rather than be written on after a halt this long, as in a frozen process.
  std::optional<Millis> longest_halt;

  // Small calls of a pipeline can share their system calls. One that is `held` may wait for
  // flush(). The reply to one that knows its least size may wait a moment for those behind it, but
  // not for the last.
  bool held = false;
  std::size_t least_reply_bytes = 0;

  [[nodiscard]] bool withdrawn() const { return owner && owner->expired(); }
};

// A broker's reply, or why there is none.
class Reply {
 public:
  Reply() = default;
  Reply(std::string from, const Api& api, std::int16_t version, Buffer frame);
  Reply(std::string from, const Api& api, std::int16_t version, std::string_view frame);
  explicit Reply(const std::exception_ptr& failure);  // None for a connection that is ready.

  [[nodiscard]] bool ok() const { return throw_ == nullptr; }

  // Both throw the failure if there was one. Every error names the broker.
  void check() const {
    if (throw_ != nullptr) throw_(cause_);
  }

  template <typename Decode>
  auto read(Decode decode) const {
    check();
    try {
      Reader in(api_, version_, frame_ ? frame_->view() : std::string_view());
      return decode(in);
    } catch (const MalformedReply& fault) {
      refuse(fault);
    }
  }

 private:
  [[noreturn]] void refuse(const MalformedReply& fault) const;

  // Each reader gets an exception of its own, since replies pass from thread to thread.
  void (*throw_)(const std::string& cause) = nullptr;
  std::string cause_;
  std::string from_;
  Api api_{};
  std::int16_t version_ = 0;
  std::shared_ptr<const Buffer> frame_;
};

// The way to one cluster's brokers, and the time. Nothing above it touches a socket or a clock, so
// a test can put a simulated cluster here.
//
// Safe from any thread. While the network lasts, a callback is called once, on an I/O thread and
// never from within the call that it was passed to. It must not block or throw.
class Network {
 public:
  using Done = std::function<void(Reply)>;

  virtual ~Network() = default;

  [[nodiscard]] virtual const Clock& clock() const = 0;

  // Outside a pipeline, calls that overlap may reach the broker in any order, and one whose
  // connection breaks may reach it twice. A failure that time may heal is a RetriableError.
  virtual void send(Call call, Done done) = 0;
  virtual void flush() {}

  virtual void run_at(Instant time, std::function<void()> job) = 0;
};

// On TCP, with the process's I/O threads. Throws InputError for TLS settings that it cannot use.
[[nodiscard]] std::unique_ptr<Network> make_network(const Cluster& cluster);

// The first multiple of `period` after `time`. Timers that fall together share one wake-up, and
// their requests share one round trip.
[[nodiscard]] inline Instant next_multiple(Instant time, Instant::duration period) {
  return time - time.time_since_epoch() % period + period;
}

}  // namespace weir::kafka::wire
