#include "connectors/kafka/protocol/status.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::kafka::wire {
namespace {

enum ErrorKind { kOther, kRetriable, kPermanent, kDenied };

struct ErrorRow {
  std::int16_t code;
  ErrorKind kind;
  std::string_view text;
};

// By code, as in Kafka's protocol guide.
constexpr ErrorRow kErrors[]{
    {-1, kOther, "an unexpected error in the broker"},
    {1, kOther, "the offset is out of range"},
    {2, kPermanent, "the batch is corrupt, or invalid for this topic"},
    {3, kRetriable, "unknown topic or partition"},
    {5, kRetriable, "the partition has no leader"},
    {6, kRetriable, "this broker is not the leader"},
    {7, kRetriable, "the request timed out in the broker"},
    {8, kRetriable, "the broker is not available"},
    {9, kRetriable, "the replica is not available"},
    {10, kPermanent, "the batch is too large"},
    {12, kPermanent, "the offset's metadata is larger than offset.metadata.max.bytes"},
    {13, kRetriable, "the connection broke before the reply"},
    {14, kRetriable, "the coordinator is loading"},
    {15, kRetriable, "the coordinator is not available"},
    {16, kRetriable, "this broker is not the coordinator"},
    {17, kPermanent, "the topic's name is invalid, or it is internal"},
    {18, kPermanent, "the batch is larger than a log segment"},
    {19, kRetriable, "there are too few in-sync replicas"},
    {20, kRetriable, "the batch reached too few in-sync replicas"},
    {22, kOther, "the group has a later generation"},
    {23, kPermanent, "the group's other members use another protocol or assignor"},
    {24, kPermanent, "the group id is invalid"},
    {25, kOther, "the group does not have this member"},
    {26, kPermanent, "the session timeout is outside the range that the broker allows"},
    {27, kOther, "the group is rebalancing"},
    {28, kPermanent, "the commit is too large"},
    {29, kDenied, "access to the topic is denied"},
    {30, kDenied, "access to the group is denied"},
    {31, kDenied, "access to the cluster is denied"},
    {32, kPermanent, "a timestamp is out of range"},
    {33, kPermanent, "the SASL mechanism is not offered"},
    {34, kOther, "the SASL login is out of order"},
    {35, kOther, "the request's version is not offered"},
    {36, kOther, "the topic exists already"},
    {37, kPermanent, "the number of partitions is invalid"},
    {38, kPermanent, "the replication factor is invalid"},
    {39, kPermanent, "the replica assignment is invalid"},
    {40, kPermanent, "a setting is invalid"},
    {41, kRetriable, "this broker is not the controller"},
    {42, kOther, "the request is invalid"},
    {43, kPermanent, "the topic's message format does not allow it"},
    {44, kPermanent, "a policy of the cluster forbids it"},
    {45, kOther, "the sequence number is out of order"},
    {46, kOther, "the sequence number was used already"},
    {47, kOther, "the producer's epoch is out of date"},
    {48, kOther, "the transaction is not in a state that allows it"},
    {49, kOther, "the producer id does not belong to this client"},
    {50, kPermanent, "transaction.timeout.ms is above the broker's transaction.max.timeout.ms"},
    {51, kRetriable, "the last transaction is still ending"},
    {53, kPermanent, "access to the transactional id is denied"},
    {54, kPermanent, "the cluster has no authorizer"},
    {56, kRetriable, "a disk has failed"},
    {57, kPermanent, "there is no such log directory"},
    {58, kPermanent, "the SASL login failed"},
    {59, kOther, "the producer id is unknown"},
    {60, kOther, "a reassignment is in progress"},
    {69, kOther, "there is no such group"},
    {74, kRetriable, "the leader epoch is out of date"},
    {75, kRetriable, "the broker does not know this leader epoch yet"},
    {76, kPermanent, "the compression type is not allowed"},
    {78, kRetriable, "the new leader's high watermark has not caught up"},
    {79, kOther, "the group needs a member id"},
    {80, kRetriable, "the preferred leader is not available"},
    {81, kPermanent, "the group is full"},
    {83, kRetriable, "no eligible leader is available"},
    {84, kOther, "the preferred replica leads already"},
    {85, kOther, "no reassignment is in progress"},
    {87, kPermanent, "a record is invalid"},
    {88, kRetriable, "a transaction has yet to commit its offsets"},
    {89, kRetriable, "a quota is exceeded"},
    {90, kOther, "a newer producer has taken over"},
    {100, kRetriable, "unknown topic id"},
    {103, kRetriable, "the broker has another topic of this name"},
    {120, kOther, "the transaction must be aborted"},
};
static_assert(std::ranges::is_sorted(kErrors, {}, &ErrorRow::code));

ErrorRow row_of(Code code) {
  const auto number = static_cast<std::int16_t>(code);
  const ErrorRow* found = std::ranges::lower_bound(kErrors, number, {}, &ErrorRow::code);
  if (found != std::end(kErrors) && found->code == number) return *found;
  return {number, kOther, "no reason given"};
}

}  // namespace

bool Status::denied() const { return row_of(code).kind == kDenied; }

bool Status::retriable() const { return row_of(code).kind == kRetriable; }

bool Status::permanent() const { return row_of(code).kind == kPermanent || denied(); }

std::string Status::text() const {
  std::string_view words = message.empty() ? row_of(code).text : message;
  if (words.ends_with('.')) words.remove_suffix(1);
  return fmt::format("{} (Kafka error {})", words, static_cast<int>(code));
}

}  // namespace weir::kafka::wire
