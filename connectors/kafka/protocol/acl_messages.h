#pragma once

#include <compare>
#include <set>
#include <string>

#include "connectors/kafka/protocol/messages.h"

namespace weir::kafka {

// One ACL. The numbers are Kafka's, and any other may arrive too.
struct AclBinding {
  enum class Resource : std::int8_t { kTopic = 2, kGroup = 3, kCluster = 4, kTransactionalId = 5 };
  enum class Operation : std::int8_t {
    kAll = 2,
    kRead = 3,
    kWrite = 4,
    kCreate = 5,
    kDelete = 6,
    kAlter = 7,
    kDescribe = 8,
    kDescribeConfigs = 10,
    kAlterConfigs = 11,
  };

  Resource resource = Resource::kTopic;
  std::string name;
  bool prefixed = false;
  std::string principal;
  std::string host = "*";
  Operation operation = Operation::kRead;
  bool allows = true;

  auto operator<=>(const AclBinding&) const = default;
  [[nodiscard]] std::string text() const;  // "allow User:app Read on topic orders"
};
using Acls = std::set<AclBinding>;

[[nodiscard]] std::string operation_name(AclBinding::Operation operation);  // As in kafka-acls.

namespace wire {

// All of the cluster's that are literal or prefixed.
[[nodiscard]] Request describe_acls();
[[nodiscard]] Result<Acls> read_acls(Reader& in);

// Each reader gives the first failure, if there is one.
[[nodiscard]] Request create_acls(Acls acls);
[[nodiscard]] Status read_created_acls(Reader& in);

[[nodiscard]] Request delete_acls(Acls acls);
[[nodiscard]] Status read_deleted_acls(Reader& in);

}  // namespace wire
}  // namespace weir::kafka
