#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "connectors/kafka/protocol/codec.h"

namespace weir::kafka::simulation {

// The simulated brokers' own list of Kafka's error codes.
enum class Error : std::int16_t {
  kNone = 0,
  kOffsetOutOfRange = 1,
  kUnknownPartition = 3,
  kLeaderNotAvailable = 5,
  kNotLeader = 6,
  kMessageTooLarge = 10,
  kCoordinatorLoading = 14,
  kCoordinatorNotAvailable = 15,
  kNotCoordinator = 16,
  kNotEnoughReplicas = 19,
  kNotEnoughReplicasAfterAppend = 20,
  kIllegalGeneration = 22,
  kUnknownMemberId = 25,
  kRebalanceInProgress = 27,
  kOutOfOrderSequence = 45,
  kInvalidProducerEpoch = 47,
  kFetchSessionNotFound = 70,
  kInvalidFetchSessionEpoch = 71,
  kFencedLeaderEpoch = 74,
  kUnknownLeaderEpoch = 75,
  kMemberIdRequired = 79,
};

inline void write_error(wire::Writer& out, Error error) {
  out.int16(static_cast<std::int16_t>(error));
}

// A message behind a reply's header, which is the one that a wire::Reader can read.
inline std::string make_frame(const wire::Api& api, std::int16_t version,
                              const std::function<void(wire::Writer&)>& write) {
  wire::Writer out(api, version, 0, "");
  write(out);
  return std::move(out).finish().erase(0, 10);  // All of a request's header but four zeros.
}

// One request at a broker, and the way back.
struct Exchange {
  std::int32_t broker = 0;
  wire::Api api{};
  std::int16_t version = 0;
  std::string client_id;
  std::string frame;
  std::function<void(std::optional<std::string>)> respond;  // With nothing, the connection breaks.

  [[nodiscard]] wire::Reader request() const { return {api, version, frame}; }

  // Only the first of these has an effect.
  void reply(const std::function<void(wire::Writer&)>& write) {
    if (respond) std::exchange(respond, nullptr)(make_frame(api, version, write));
  }
  void disconnect() {
    if (respond) std::exchange(respond, nullptr)(std::nullopt);
  }
};
using ExchangePtr = std::shared_ptr<Exchange>;

}  // namespace weir::kafka::simulation
