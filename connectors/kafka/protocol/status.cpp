#include "connectors/kafka/protocol/status.h"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

namespace weir::kafka::wire {
namespace {

// librdkafka numbers the broker's errors as Kafka does, so its names and texts serve here too.
rd_kafka_resp_err_t as_library_error(Code code) { return static_cast<rd_kafka_resp_err_t>(code); }

constexpr std::array kRetriable{RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE,
                                RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
                                RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
                                RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE,
                                RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION,
                                RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS,
                                RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE,
                                RD_KAFKA_RESP_ERR_NOT_COORDINATOR,
                                RD_KAFKA_RESP_ERR_NOT_CONTROLLER,
                                RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED};

bool is(Code code, rd_kafka_resp_err_t error) { return static_cast<int>(code) == error; }

}  // namespace

bool Status::denied() const { return code >= Code::kTopicDenied && code <= Code::kClusterDenied; }

bool Status::retriable() const {
  return std::ranges::any_of(kRetriable, [&](auto error) { return is(code, error); });
}

std::string Status::text() const {
  const int number = static_cast<int>(code);
  std::string_view words = message;
  if (words.empty() && number >= -1 && number < RD_KAFKA_RESP_ERR_END_ALL) {
    words = rd_kafka_err2str(as_library_error(code));
    if (words.starts_with("Broker: ")) words.remove_prefix(words.find(' ') + 1);
  }
  if (words.ends_with('.')) words.remove_suffix(1);
  return fmt::format("{} (Kafka error {})", words.empty() ? "no reason given" : words, number);
}

}  // namespace weir::kafka::wire
