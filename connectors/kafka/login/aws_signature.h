#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/properties.h"

// AWS's Signature Version 4 in a query, and MSK's two logins that are made of it.
namespace weir::kafka {

struct AwsKeys {
  std::string id;
  std::string secret;
  std::string session_token{};
};

struct AwsRequest {
  std::string service;
  std::string region;
  std::string host;  // With the port, unless that is the scheme's.
  std::string path = "/";
  Properties query;
};

// The query of a GET with the X-Amz-* parameters added. It is valid for 15 minutes.
[[nodiscard]] Properties aws_signed_query(const AwsRequest& request, const AwsKeys& keys,
                                          std::int64_t now_ms);

[[nodiscard]] std::string query_text(const Properties& query);

// For OAUTHBEARER.
[[nodiscard]] std::string msk_token(const AwsKeys& keys, const std::string& region,
                                    std::int64_t now_ms);

// For AWS_MSK_IAM, and that broker alone.
[[nodiscard]] std::string msk_message(const AwsKeys& keys, const std::string& region,
                                      const std::string& host, std::int64_t now_ms);

// The region in the name of an MSK broker; empty for any other name.
[[nodiscard]] std::string aws_region_in(std::string_view host);

}  // namespace weir::kafka
