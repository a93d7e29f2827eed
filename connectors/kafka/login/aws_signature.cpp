#include "connectors/kafka/login/aws_signature.h"

#include <fmt/chrono.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "config/text.h"
#include "connectors/kafka/config/oauth_settings.h"
#include "connectors/kafka/login/jwt.h"
#include "weir/version.h"

namespace weir::kafka {
namespace {

using Sha256 = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string hex_of(const Sha256& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

Sha256 require_hashed(const unsigned char* result, const Sha256& bytes) {
  if (result == nullptr) throw std::runtime_error("OpenSSL cannot compute SHA-256");
  return bytes;
}

std::string sha256_hex(std::string_view text) {
  Sha256 bytes{};
  return hex_of(require_hashed(
      SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data()),
      bytes));
}

Sha256 hmac_sha256(const auto& key, std::string_view text) {
  Sha256 bytes{};
  return require_hashed(
      HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data(), nullptr),
      bytes);
}

Properties msk_query(const AwsKeys& keys, const std::string& region, const std::string& host,
                     std::int64_t now_ms) {
  return aws_signed_query({.service = "kafka-cluster",
                           .region = region,
                           .host = host,
                           .query = {{"Action", "kafka-cluster:Connect"}}},
                          keys, now_ms);
}

std::string user_agent() { return fmt::format("weir/{}", version()); }

}  // namespace

Properties aws_signed_query(const AwsRequest& request, const AwsKeys& keys, std::int64_t now_ms) {
  constexpr const char* kAlgorithm = "AWS4-HMAC-SHA256";
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now_ms / 1000));
  const std::string day = time.substr(0, 8);
  const std::string scope =
      fmt::format("{}/{}/{}/aws4_request", day, request.region, request.service);
  Properties query = overlay(request.query, {{"X-Amz-Algorithm", kAlgorithm},
                                             {"X-Amz-Credential", keys.id + '/' + scope},
                                             {"X-Amz-Date", time},
                                             {"X-Amz-Expires", "900"},
                                             {"X-Amz-SignedHeaders", "host"}});
  put_setting(query, "X-Amz-Security-Token", keys.session_token);
  const std::string canonical = fmt::format("GET\n{}\n{}\nhost:{}\n\nhost\n{}", request.path,
                                            query_text(query), request.host, sha256_hex(""));
  Sha256 key = hmac_sha256("AWS4" + keys.secret, day);
  for (const std::string& part : {request.region, request.service, std::string("aws4_request")}) {
    key = hmac_sha256(key, part);
  }
  query["X-Amz-Signature"] = hex_of(hmac_sha256(
      key, fmt::format("{}\n{}\n{}\n{}", kAlgorithm, time, scope, sha256_hex(canonical))));
  return query;
}

std::string query_text(const Properties& query) {
  std::string text;
  for (const auto& [name, value] : query) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", url_encoded(name), url_encoded(value));
  }
  return text;
}

std::string msk_token(const AwsKeys& keys, const std::string& region, std::int64_t now_ms) {
  const std::string host = fmt::format("kafka.{}.amazonaws.com", region);
  Properties query = msk_query(keys, region, host, now_ms);
  const std::string signature = query.extract("X-Amz-Signature").mapped();
  return to_base64url(fmt::format("https://{}/?{}&X-Amz-Signature={}&User-Agent={}", host,
                                  query_text(query), signature, url_encoded(user_agent())));
}

std::string msk_message(const AwsKeys& keys, const std::string& region, const std::string& host,
                        std::int64_t now_ms) {
  std::string json = fmt::format(R"({{"version":"2020_10_22","host":{},"user-agent":{})",
                                 json_quote(host), json_quote(user_agent()));
  for (const auto& [name, value] : msk_query(keys, region, host, now_ms)) {
    json += fmt::format(",{}:{}", json_quote(to_lower(name)), json_quote(value));
  }
  return json + '}';
}

std::string aws_region_in(std::string_view host) {
  const std::string name = to_lower(host);
  for (const std::string_view domain :
       {".amazonaws.com", ".amazonaws.com.cn", ".on.aws", ".api.aws"}) {
    if (!name.ends_with(domain)) continue;
    const std::string before = name.substr(0, name.size() - domain.size());
    std::string label = before.substr(before.rfind('.') + 1);
    if (std::ranges::count(label, '-') >= 2 && is_digit(label.back())) return label;
  }
  return "";
}

}  // namespace weir::kafka
