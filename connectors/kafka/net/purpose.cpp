#include "connectors/kafka/net/purpose.h"

#include <fmt/format.h>

#include "weir/errors.h"

namespace weir::kafka::wire {

void throw_if_failed(const Cluster& cluster, const Status& status, const Purpose& purpose) {
  if (status.ok()) return;
  if (status.denied()) {
    throw std::runtime_error(
        fmt::format("cannot {}: {}", purpose.action,
                    missing_acl(cluster, purpose.operation, purpose.resource, purpose.name)));
  }
  const std::string message = fmt::format("cannot {}: Kafka at {} answers: {}.", purpose.action,
                                          cluster.address(), status.text());
  if (status.retriable()) throw RetriableError(message);
  throw std::runtime_error(message);
}

void check_consumer_group(const Cluster& cluster, const Status& status, const Purpose& purpose) {
  if (status.code == Code::kGroupNotFound || status.code == Code::kUnsupportedVersion) return;
  if (status.code == Code::kTopicDenied) {
    throw std::runtime_error(fmt::format(
        "group {} has members that read topics which this user may not describe. Stop them, or "
        "use another group.",
        purpose.name));
  }
  throw_if_failed(cluster, status, purpose);
}

}  // namespace weir::kafka::wire
