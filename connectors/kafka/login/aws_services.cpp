#include "connectors/kafka/login/aws_services.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "config/files.h"
#include "config/text.h"
#include "connectors/kafka/config/setting_reader.h"
#include "connectors/kafka/login/issuer.h"
#include "weir/clock.h"

namespace weir::kafka {
namespace {

constexpr Millis kMetadataTimeout{2'000};

std::string aws_field(std::string_view reply, const char* name) {
  if (!trim(reply).starts_with('<')) return json_field(reply, name);
  const std::string open = fmt::format("<{}>", name);
  const std::size_t start = reply.find(open);
  if (start == kNotFound) return "";
  reply.remove_prefix(start + open.size());
  return std::string(trim(reply.substr(0, reply.find('<'))));
}

// 2025-01-01T00:00:00Z, perhaps with a fraction or an offset.
std::optional<std::int64_t> aws_time_ms(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || is_digit(*rest)) ++rest;
  if (*rest != '\0' && strptime(rest, "%z", &parts) == nullptr) return std::nullopt;
  const std::int64_t offset = parts.tm_gmtoff;
  return (std::int64_t{timegm(&parts)} - offset) * 1000;
}

std::string without_last_slash(std::string url) {
  if (url.ends_with('/')) url.pop_back();
  return url;
}

std::string token_from(const std::string& file) { return std::string(trim(read_file(file))); }

Properties role_query(const char* action, const AwsRole& role) {
  Properties query{{"Action", action},
                   {"Version", "2011-06-15"},
                   {"RoleArn", role.arn},
                   {"RoleSessionName", role.session_name}};
  put_setting(query, "ExternalId", role.external_id);
  put_setting(query, "DurationSeconds", role.seconds);
  return query;
}

AwsSession ask_sts(HttpCall call, const AwsRole& role, const std::string& secret,
                   const Properties& environment, const std::stop_token& stop) {
  const std::string issuer = "AWS STS at " + shown_url(call.url);
  const auto explain = [&](const Response& reply) {
    const std::string code = aws_field(reply.body, "Code");
    if (code == "Throttling" || code == "IDPCommunicationError") {
      throw RetriableError(fmt::format("{} answers {}", issuer, code));
    }
    return fmt::format(" ({}). Check that this identity may assume the role {}",
                       without_secrets(code + ": " + aws_field(reply.body, "Message"), {secret}),
                       role.arn);
  };
  const std::int64_t now = system_clock().epoch_ms();
  return read_aws_session(ask_issuer({.issuer = issuer,
                                      .call = std::move(call),
                                      .tls = {.ca_file = setting_of(environment, "AWS_CA_BUNDLE")},
                                      .trust_fix = ". Name its authority in AWS_CA_BUNDLE",
                                      .explain = explain},
                                     stop),
                          issuer, now);
}

// IMDSv2, which wants a token of its own with each request.
class InstanceMetadata {
 public:
  InstanceMetadata(std::string url, std::stop_token stop)
      : url_(std::move(url)), stop_(std::move(stop)) {
    token_ = ask({.method = "PUT",
                  .url = "/latest/api/token",
                  .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}});
  }

  [[nodiscard]] std::string issuer() const { return "the instance metadata service at " + url_; }

  [[nodiscard]] std::string get(const std::string& path) const {
    return ask(
        {.url = "/latest/meta-data/" + path, .headers = {{"x-aws-ec2-metadata-token", token_}}});
  }

 private:
  [[nodiscard]] std::string ask(HttpCall call) const {
    call.url = url_ + call.url;
    call.timeout = kMetadataTimeout;
    const auto explain = [](const Response&) { return ". Check that the instance has a role"; };
    return std::string(
        trim(ask_issuer({.issuer = issuer(), .call = std::move(call), .explain = explain}, stop_)));
  }

  std::string url_;
  std::stop_token stop_;
  std::string token_;
};

}  // namespace

AwsSession read_aws_session(std::string_view reply, std::string_view issuer, std::int64_t now_ms) {
  AwsSession session{.keys = {.id = aws_field(reply, "AccessKeyId"),
                              .secret = aws_field(reply, "SecretAccessKey"),
                              .session_token = aws_field(reply, "SessionToken")}};
  if (session.keys.session_token.empty()) session.keys.session_token = aws_field(reply, "Token");
  const std::string expiry = aws_field(reply, "Expiration");
  const auto end = aws_time_ms(expiry);
  if (session.keys.id.empty() || session.keys.secret.empty() || (!expiry.empty() && !end)) {
    throw std::runtime_error(fmt::format(
        "{} gives no AccessKeyId and SecretAccessKey, or an Expiration that is no time", issuer));
  }
  if (end) session.validity = Validity{std::min(now_ms, *end), *end};
  return session;
}

std::string aws_sts_url(const std::string& region, const Properties& environment) {
  for (const char* variable : {"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"}) {
    if (environment.contains(variable))
      return without_last_slash(setting_of(environment, variable));
  }
  if (region.empty()) return "https://sts.amazonaws.com";
  return fmt::format("https://sts.{}.amazonaws.com{}", region,
                     region.starts_with("cn-") ? ".cn" : "");
}

std::string aws_container_url(const Properties& environment) {
  constexpr std::array<std::string_view, 3> kAgents{"169.254.170.2", "169.254.170.23",
                                                    "[fd00:ec2::23]"};
  const std::string path = setting_of(environment, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  std::string url = path.empty() ? setting_of(environment, "AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                 : fmt::format("http://{}{}", kAgents[0], path);
  const std::string host = parse_http_url(url).value_or(HttpUrl()).host;
  if (url.empty() || url.starts_with("https://") || is_loopback_url(url) ||
      std::ranges::count(kAgents, host) > 0) {
    return url;
  }
  throw std::runtime_error(
      "AWS_CONTAINER_CREDENTIALS_FULL_URI or _RELATIVE_URI must lead to https://, to loopback, or "
      "to the agent of ECS or EKS");
}

std::string aws_instance_url(const Properties& environment) {
  if (to_lower(setting_of(environment, "AWS_EC2_METADATA_DISABLED")) == "true") return "";
  const std::string given = setting_of(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
  if (!given.empty()) return without_last_slash(given);
  const bool v6 =
      to_lower(setting_of(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE")) == "ipv6";
  return v6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
}

AwsSession assume_aws_role(const AwsRole& role, const AwsKeys& caller,
                           const Properties& environment, const std::stop_token& stop) {
  const std::string url = aws_sts_url(role.region, environment) + '/';
  const std::optional<HttpUrl> parts = parse_http_url(url);
  if (!parts) throw std::runtime_error("the URL of AWS STS must start with https:// or http://");
  const bool usual_port = parts->port == (url.starts_with("https:") ? "443" : "80");
  const Properties query =
      aws_signed_query({.service = "sts",
                        .region = role.region.empty() ? "us-east-1" : role.region,
                        .host = usual_port ? parts->host : parts->host + ':' + parts->port,
                        .path = url.substr(url.find('/', url.find("//") + 2)),
                        .query = role_query("AssumeRole", role)},
                       caller, system_clock().epoch_ms());
  return ask_sts({.url = url + '?' + query_text(query)}, role, caller.session_token, environment,
                 stop);
}

AwsSession assume_aws_role_by_token(const AwsRole& role, const std::string& token_file,
                                    const Properties& environment, const std::stop_token& stop) {
  const std::string token = token_from(token_file);
  HttpCall call{.method = "POST",
                .url = aws_sts_url(role.region, environment) + '/',
                .form = role_query("AssumeRoleWithWebIdentity", role)};
  call.form["WebIdentityToken"] = token;
  return ask_sts(std::move(call), role, token, environment, stop);
}

std::optional<AwsSession> ask_aws_container(const Properties& environment,
                                            const std::stop_token& stop) {
  HttpCall call{.url = aws_container_url(environment), .timeout = kMetadataTimeout};
  if (call.url.empty()) return std::nullopt;
  const std::string file = setting_of(environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  put_setting(call.headers, "authorization",
              file.empty() ? setting_of(environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN")
                           : token_from(file));
  // The path is as good as a password.
  const std::string issuer =
      "the container's credentials service at " + parse_http_url(call.url).value_or(HttpUrl()).host;
  const auto explain = [](const Response&) {
    return ". Check that the task or pod has a role, and AWS_CONTAINER_AUTHORIZATION_TOKEN";
  };
  const std::string reply = ask_issuer({.issuer = issuer, .call = call, .explain = explain}, stop);
  return read_aws_session(reply, issuer, system_clock().epoch_ms());
}

std::optional<AwsSession> ask_aws_instance(const Properties& environment,
                                           const std::stop_token& stop) {
  const std::string url = aws_instance_url(environment);
  if (url.empty()) return std::nullopt;
  const InstanceMetadata service(url, stop);
  const std::string roles = service.get("iam/security-credentials/");
  const std::string reply =
      service.get("iam/security-credentials/" + roles.substr(0, roles.find_first_of("\r\n")));
  return read_aws_session(reply, service.issuer(), system_clock().epoch_ms());
}

std::string aws_instance_region(const Properties& environment, const std::stop_token& stop) {
  const std::string url = aws_instance_url(environment);
  return url.empty() ? "" : InstanceMetadata(url, stop).get("placement/region");
}

}  // namespace weir::kafka
