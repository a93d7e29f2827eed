#include "connectors/kafka/protocol/acl_messages.h"

#include <fmt/format.h>

#include <array>

#include "connectors/kafka/protocol/fields.h"

namespace weir::kafka {

std::string operation_name(AclBinding::Operation operation) {
  constexpr std::array kOperations{
      "",       "",      "All",      "Read",          "Write",           "Create",
      "Delete", "Alter", "Describe", "ClusterAction", "DescribeConfigs", "AlterConfigs"};
  const auto number = static_cast<std::size_t>(static_cast<std::uint8_t>(operation));
  return number < kOperations.size() ? kOperations.at(number) : fmt::format("operation {}", number);
}

std::string AclBinding::text() const {
  const char* noun = resource == Resource::kTopic             ? "topic"
                     : resource == Resource::kGroup           ? "group"
                     : resource == Resource::kTransactionalId ? "transactional id"
                                                              : "resource";
  return fmt::format("{} {}{} {} on {}{} {}", allows ? "allow" : "deny", principal,
                     host == "*" ? "" : " from " + host, operation_name(operation), noun,
                     prefixed ? "s with the prefix" : "", name);
}

namespace wire {
namespace {

constexpr Api kDescribeAcls{"DescribeAcls", 29, 1, 2, 2};
constexpr Api kCreateAcls{"CreateAcls", 30, 1, 2, 2};
constexpr Api kDeleteAcls{"DeleteAcls", 31, 1, 2, 2};

constexpr std::int8_t kAnyAcl = 1;
constexpr std::int8_t kLiteralPattern = 3;
constexpr std::int8_t kPrefixedPattern = 4;
constexpr std::int8_t kDenyPermission = 2;
constexpr std::int8_t kAllowPermission = 3;

// A creation and a filter that matches just one ACL have the same fields.
Request with_bindings(const Api& api, Acls acls) {
  return {api, [acls = std::move(acls)](Writer& out) {
            out.structs(acls, [&](const AclBinding& acl) {
              out.int8(static_cast<std::int8_t>(acl.resource));
              out.string(acl.name);
              out.int8(acl.prefixed ? kPrefixedPattern : kLiteralPattern);
              out.string(acl.principal);
              out.string(acl.host);
              out.int8(static_cast<std::int8_t>(acl.operation));
              out.int8(acl.allows ? kAllowPermission : kDenyPermission);
            });
          }};
}

// Returns whether weir knows its kind of pattern.
bool read_acl_resource(Reader& in, AclBinding& acl) {
  acl.resource = static_cast<AclBinding::Resource>(in.int8());
  acl.name = in.string();
  const std::int8_t pattern = in.int8();
  acl.prefixed = pattern == kPrefixedPattern;
  return acl.prefixed || pattern == kLiteralPattern;
}

void read_acl_entry(Reader& in, AclBinding& acl) {
  acl.principal = in.string();
  acl.host = in.string();
  acl.operation = static_cast<AclBinding::Operation>(in.int8());
  acl.allows = in.int8() == kAllowPermission;
}

void keep_first_failure(Reader& in, Status& first) {
  if (Status status = read_status(in); first.ok()) first = std::move(status);
}

}  // namespace

Request describe_acls() {
  return {kDescribeAcls, [](Writer& out) {
            out.int8(kAnyAcl);  // The resource's type, name and pattern.
            out.null_string();
            out.int8(kAnyAcl);
            out.null_string();  // The principal, host, operation and permission.
            out.null_string();
            out.int8(kAnyAcl);
            out.int8(kAnyAcl);
          }};
}

Result<Acls> read_acls(Reader& in) {
  skip_throttle_time(in);
  Result<Acls> result{read_status(in)};
  in.structs([&] {
    AclBinding acl;
    const bool known = read_acl_resource(in, acl);
    in.structs([&] {
      read_acl_entry(in, acl);
      if (known) result.value.insert(acl);
    });
  });
  return result;
}

Request create_acls(Acls acls) { return with_bindings(kCreateAcls, std::move(acls)); }

Status read_created_acls(Reader& in) {
  skip_throttle_time(in);
  Status first;
  in.structs([&] { keep_first_failure(in, first); });
  return first;
}

Request delete_acls(Acls acls) { return with_bindings(kDeleteAcls, std::move(acls)); }

Status read_deleted_acls(Reader& in) {
  skip_throttle_time(in);
  Status first;
  in.structs([&] {
    keep_first_failure(in, first);
    in.structs([&] {
      keep_first_failure(in, first);
      AclBinding matched;
      read_acl_resource(in, matched);
      read_acl_entry(in, matched);
    });
  });
  return first;
}

}  // namespace wire
}  // namespace weir::kafka
