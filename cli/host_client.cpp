#include "cli/host_client.h"

#include <fmt/core.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "config/files.h"
#include "config/masking.h"
#include "config/text.h"
#include "diag/access.h"
#include "diag/uri.h"
#include "weir/command.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr Millis kReadTime{30'000};
constexpr Millis kWriteTime{120'000};  // A stop may take 90 s.

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string url_of(const Settings& flags) {
  std::string url = flags.given(kHostUrlFlag) ? flags.text(kHostUrlFlag) : environment("WEIR_URL");
  if (url.empty() && !flags.given(kHostUrlFlag)) return "http://127.0.0.1:32311";
  if (url.find("://") == std::string::npos) url.insert(0, "http://");
  while (url.ends_with('/')) url.pop_back();
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    throw InputError("--url or WEIR_URL must be like http://HOST:PORT.");
  }
  return url;
}

// The error leaves out the path, which may be the token itself.
std::string token_in(const std::string& file) {
  try {
    return std::string(trim(decode_text(read_file(file), file)));
  } catch (const InputError&) {
    throw InputError("--token-file must name a readable text file that holds the token.");
  }
}

HttpCredentials credentials_of(const Settings& flags) {
  HttpCredentials found{.token = std::string(trim(environment("WEIR_TOKEN"))),
                        .ca_file = environment("WEIR_CA_FILE")};
  if (flags.given(kHostTokenFileFlag)) {
    found.token = token_in(flags.text(kHostTokenFileFlag));
    check_token(found.token, "The file of --token-file");
  } else if (!found.token.empty()) {
    check_token(found.token, "WEIR_TOKEN");
  }
  if (flags.given(kHostCaFileFlag)) {
    found.ca_file = flags.text(kHostCaFileFlag);
    check_authorities(found.ca_file, "--ca-file");
  } else if (!found.ca_file.empty()) {
    check_authorities(found.ca_file, "WEIR_CA_FILE");
  }
  return found;
}

}  // namespace

Keys host_client_flags() { return {kHostUrlFlag, kHostTokenFileFlag, kHostCaFileFlag}; }

std::string path_of(std::string_view name) {
  if (trim(name).empty()) throw InputError("a datastream's name cannot be empty.");
  return "/datastream/" + percent_encode(name);
}

HostClient::HostClient(const Settings& flags) : url_(url_of(flags)), http_(credentials_of(flags)) {}

Response HostClient::send(const std::string& method, const std::string& target,
                          const std::string& body) {
  HttpOutcome outcome = http_.send({.method = method,
                                    .url = url_ + target,
                                    .body = body,
                                    .timeout = method == "GET" ? kReadTime : kWriteTime,
                                    .allow_proxy = !is_loopback(host_of_url(url_))});
  if (outcome.reply) return std::move(*outcome.reply);
  if (outcome.fault == HttpOutcome::Fault::kUntrusted) {
    throw std::runtime_error(fmt::format(
        "cannot use the host at {}: {}. Check the URL, and give its authority as --ca-file or "
        "WEIR_CA_FILE.",
        masked("", url_), outcome.failure));
  }
  const std::string message = fmt::format(
      "no answer from the host at {}: {}. Start one with `weir serve`, or set --url or WEIR_URL.",
      masked("", url_), outcome.failure);
  if (outcome.fault == HttpOutcome::Fault::kBadUrl) throw InputError(message);
  throw RetriableError(message);
}

Json HostClient::accept(const Response& reply) const {
  const Json body = reply.body.empty() ? Json() : Json::parse(reply.body, nullptr, false);
  if (reply.status / 100 == 2 && !body.is_discarded()) return body;
  if (!body.contains("message") || !body["message"].is_string()) {
    throw std::runtime_error(
        fmt::format("{} answered with status {}, and not as a weir host does. Check the URL.",
                    masked("", url_), reply.status));
  }
  const std::string message = printable(body["message"].get<std::string>());
  if (reply.status == 401) {
    throw InputError(
        fmt::format("the host at {} wants a token, and got none or a wrong one. Set WEIR_TOKEN or "
                    "--token-file.",
                    masked("", url_)));
  }
  if (reply.status / 100 == 4 && reply.status != 408) throw InputError(message);
  throw std::runtime_error(message);
}

Json HostClient::ask(const std::string& method, const std::string& target,
                     const std::string& body) {
  return accept(send(method, target, body));
}

}  // namespace weir
