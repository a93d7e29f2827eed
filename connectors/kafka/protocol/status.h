#pragma once

#include <cstdint>
#include <string>

namespace weir::kafka::wire {

// The error codes that weir acts on. Any other value may arrive too.
enum class Code : std::int16_t {
  kUnknownServerError = -1,
  kNone = 0,
  kUnknownTopic = 3,
  kRequestTimedOut = 7,
  kReplicaNotAvailable = 9,
  kNetworkException = 13,
  kInvalidTopic = 17,
  kTopicDenied = 29,
  kGroupDenied = 30,
  kClusterDenied = 31,
  kUnsupportedMechanism = 33,
  kUnsupportedVersion = 35,
  kTopicExists = 36,
  kInvalidPartitions = 37,
  kInvalidReplicationFactor = 38,
  kNotController = 41,
  kGroupNotFound = 69,
  kPreferredLeaderNotAvailable = 80,
  kEligibleLeadersNotAvailable = 83,
  kElectionNotNeeded = 84,
  kNoReassignmentInProgress = 85,
};

// How a request, or one item of it, went.
struct Status {
  Code code = Code::kNone;
  std::string message;  // The broker's own words, if it had any.

  [[nodiscard]] bool ok() const { return code == Code::kNone; }
  [[nodiscard]] bool denied() const;
  [[nodiscard]] bool retriable() const;
  [[nodiscard]] std::string text() const;
};

}  // namespace weir::kafka::wire
