#pragma once

#include <cstdint>
#include <string>

namespace weir::kafka::wire {

// The error codes that weir acts on by name. Any other value may arrive too.
enum class Code : std::int16_t {
  kUnknownServerError = -1,
  kNone = 0,
  kOffsetOutOfRange = 1,
  kUnknownTopic = 3,
  kRequestTimedOut = 7,
  kReplicaNotAvailable = 9,
  kMessageTooLarge = 10,
  kNetworkException = 13,
  kCoordinatorNotAvailable = 15,
  kNotCoordinator = 16,
  kInvalidTopic = 17,
  kRecordListTooLarge = 18,
  kIllegalGeneration = 22,
  kUnknownMemberId = 25,
  kRebalanceInProgress = 27,
  kTopicDenied = 29,
  kGroupDenied = 30,
  kClusterDenied = 31,
  kInvalidTimestamp = 32,
  kUnsupportedMechanism = 33,
  kUnsupportedVersion = 35,
  kTopicExists = 36,
  kInvalidPartitions = 37,
  kInvalidReplicationFactor = 38,
  kInvalidConfig = 40,
  kNotController = 41,
  kInvalidRequest = 42,
  kPolicyViolation = 44,
  kOutOfOrderSequence = 45,
  kDuplicateSequence = 46,
  kInvalidProducerEpoch = 47,
  kInvalidProducerIdMapping = 49,
  kTransactionalIdDenied = 53,
  kStorageError = 56,
  kUnknownProducerId = 59,
  kGroupNotFound = 69,
  kUnsupportedCompression = 76,
  kMemberIdRequired = 79,
  kPreferredLeaderNotAvailable = 80,
  kEligibleLeadersNotAvailable = 83,
  kElectionNotNeeded = 84,
  kNoReassignmentInProgress = 85,
  kInvalidRecord = 87,
  kProducerFenced = 90,
};

// How a request, or one item of it, went. One table, in status.cpp, classifies each code.
struct Status {
  Code code = Code::kNone;
  std::string message;  // The broker's own words, if it had any.

  [[nodiscard]] bool ok() const { return code == Code::kNone; }
  [[nodiscard]] bool denied() const;  // By an ACL.

  // The same request may succeed once metadata is fresh, or a broker has caught up.
  [[nodiscard]] bool retriable() const;

  // The same request fails until a person changes it or the cluster. A code may be neither this
  // nor retriable: a writer then tries again, since giving up would hold records back, and a
  // reader reports it.
  [[nodiscard]] bool permanent() const;

  [[nodiscard]] std::string text() const;
  bool operator==(const Status&) const = default;
};

}  // namespace weir::kafka::wire
