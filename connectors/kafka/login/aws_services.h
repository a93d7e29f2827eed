#pragma once

#include <optional>
#include <stop_token>

#include "connectors/kafka/login/aws_signature.h"
#include "framework/api/changing_secrets.h"

// The services that issue AWS's temporary keys. `environment` is the process's variables. A call
// throws RetriableError if the service is away, and std::runtime_error if it refuses.
namespace weir::kafka {

struct AwsSession {
  AwsKeys keys;
  std::optional<Validity> validity{};
};

struct AwsRole {
  std::string arn;
  std::string session_name;
  std::string region;  // Of STS; empty for the global one.
  std::string external_id{};
  std::string seconds{};
};

[[nodiscard]] AwsSession assume_aws_role(const AwsRole& role, const AwsKeys& caller,
                                         const Properties& environment,
                                         const std::stop_token& stop);
[[nodiscard]] AwsSession assume_aws_role_by_token(const AwsRole& role,
                                                  const std::string& token_file,
                                                  const Properties& environment,
                                                  const std::stop_token& stop);

// Each gives nothing if the environment has no such service.
[[nodiscard]] std::optional<AwsSession> ask_aws_container(const Properties& environment,
                                                          const std::stop_token& stop);
[[nodiscard]] std::optional<AwsSession> ask_aws_instance(const Properties& environment,
                                                         const std::stop_token& stop);
[[nodiscard]] std::string aws_instance_region(const Properties& environment,
                                              const std::stop_token& stop);

// Where those are; empty for none. The container's throws for a URL that is neither https:// nor
// this machine's, since its token would cross the network in the clear.
[[nodiscard]] std::string aws_sts_url(const std::string& region, const Properties& environment);
[[nodiscard]] std::string aws_container_url(const Properties& environment);
[[nodiscard]] std::string aws_instance_url(const Properties& environment);

// From the XML of STS or the JSON of the others. Throws, naming `issuer`, if it has no keys.
[[nodiscard]] AwsSession read_aws_session(std::string_view reply, std::string_view issuer,
                                          std::int64_t now_ms);

}  // namespace weir::kafka
