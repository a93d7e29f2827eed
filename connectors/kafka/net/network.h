#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/protocol/codec.h"
#include "weir/errors.h"
#include "weir/units.h"

namespace weir::kafka::wire {

using Deadline = std::chrono::steady_clock::time_point;

inline constexpr std::size_t kMaxReplyBytes = std::size_t{1} << 30;

struct Call {
  BrokerAddress to;
  Request request;
};

// A broker's reply, or why there is none.
class Reply {
 public:
  Reply() = default;
  Reply(std::string from, const Api& api, std::int16_t version, std::string frame);
  explicit Reply(std::exception_ptr failure) : failure_(std::move(failure)) {}

  // Both throw the failure if there was one. Every error names the broker.
  void check() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  template <typename Decode>
  auto read(Decode decode) const {
    check();
    try {
      Reader in(api_, version_, frame_);
      return decode(in);
    } catch (const MalformedReply& fault) {
      refuse(fault);
    }
  }

 private:
  [[noreturn]] void refuse(const MalformedReply& fault) const;

  std::exception_ptr failure_;
  std::string from_;
  Api api_{};
  std::int16_t version_ = 0;
  std::string frame_;
};

// Logged-in connections to one cluster's brokers. All work happens on the calling thread and ends
// by the deadline. What time may heal is a RetriableError. Only cancel() is safe from other
// threads.
class Network {
 public:
  explicit Network(Cluster cluster);
  ~Network();

  // Makes all the calls at once. The replies are in their order.
  [[nodiscard]] std::vector<Reply> exchange(const std::vector<Call>& calls, Deadline deadline);

  // Connects to all at once and keeps the first that is ready, so a dead one costs no time.
  [[nodiscard]] BrokerAddress first_ready(const std::vector<BrokerAddress>& brokers,
                                          Deadline deadline);

  void pause(std::chrono::milliseconds duration);

  // Makes the running call and all later ones throw RetriableError.
  void cancel();

 private:
  void check_not_cancelled() const;

  struct State;
  std::unique_ptr<State> state_;
};

// The same connections for a caller that must not wait. Calls to one broker that overlap take a
// connection each. Safe from any thread. Callbacks run on its own, must not throw, and end with it.
class Courier {
 public:
  using Done = std::function<void(Reply)>;

  explicit Courier(Cluster cluster);
  ~Courier();

  // A call whose connection breaks may reach the broker twice.
  void send(Call call, Millis timeout, Done done);
  void run_at(Deadline time, std::function<void()> job);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::kafka::wire
