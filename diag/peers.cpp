#include "diag/peers.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "diag/uri.h"
#include "framework/host/guard.h"
#include "framework/host/json.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr Millis kAskTimeout{3'000};
constexpr Millis kForwardTimeout{15'000};  // Longer than a handler waits for the store.

constexpr Key kAdvertisedUrlKey{.name = "httpAdvertisedUrl",
                                .help =
                                    "Where the other hosts reach this one, as https://NAME:PORT. "
                                    "By default the address that it "
                                    "listens on, or the machine's name if that is every address."};

constexpr const char* kNoTls =
    "it has no TLS, and a host that has sends nothing in the clear. Give it httpTls.certificate";

bool has_tls(std::string_view url) { return url.starts_with("https://"); }

bool may_call(const Host& from, const Member& to) {
  return has_tls(to.url) || !has_tls(from.self().url);
}

std::string given_url(const Properties& all) {
  const Settings settings(all);
  std::string url = settings.text(kAdvertisedUrlKey);
  if (url.empty()) return url;
  while (url.ends_with('/')) url.pop_back();
  const bool web = url.starts_with("http://") || url.starts_with("https://");
  const auto plain = [](char c) { return c > ' ' && c <= '~' && c != '@' && c != '?' && c != '#'; };
  if (!web || !std::ranges::all_of(url, plain)) {
    // Not Settings::refuse, which would quote a password.
    throw InputError(fmt::format("{} must be like https://NAME:PORT, with no user, query or space.",
                                 kAdvertisedUrlKey.name));
  }
  if (all.contains("httpTls.certificate") && !has_tls(url)) {
    settings.refuse(kAdvertisedUrlKey, "it must start with https://, since this host has TLS");
  }
  return url;
}

// Written anew, so that nothing in a caller's path can lead to another host or route.
std::string normalized_path(std::string_view path) {
  std::string plain;
  for (const std::string& segment : split_list(path, '/')) {
    plain += '/' + percent_encode(percent_decode(segment));
  }
  return plain;
}

HttpCall call_to(const Member& host, const Request& request, const std::string& token,
                 Millis timeout) {
  HttpCall call{.method = request.method,
                .url = host.url + normalized_path(request.path),
                .body = request.body,
                .headers = request.headers,
                .timeout = timeout};
  char separator = '?';
  for (const auto& [name, value] : request.parameters) {
    call.url += fmt::format("{}{}={}", separator, percent_encode(name), percent_encode(value));
    separator = '&';
  }
  std::erase_if(call.headers, [](const auto& header) {
    const std::string& name = header.first;
    return name == "authorization" || name == "cookie" || name == "accept-encoding" ||
           name.starts_with("sec-");
  });
  if (!token.empty()) call.headers["authorization"] = "Bearer " + token;
  call.headers[std::string(kInstanceHeader)] = host.instance;
  return call;
}

// The caller has passed this host's checks, so these are faults between the two hosts.
bool refuses_this_host(const Response& reply) {
  return reply.status == 401 || reply.status == 403 || reply.status == 421;
}

std::string failure_of(const Member& host, const HttpOutcome& outcome) {
  if (!outcome.reply) return fmt::format("no answer from {}: {}", host.url, outcome.failure);
  std::string message;
  (void)guarded([&] { message = parse_json(outcome.reply->body, "the reply").at("message"); });
  return fmt::format("{} answered with status {}{}{}{}", host.url, outcome.reply->status,
                     message.empty() ? "" : ": ", message,
                     outcome.reply->status == 401 ? " All hosts need the same httpToken." : "");
}

}  // namespace

SettingsGroup peer_settings() {
  return {.keys = {kAdvertisedUrlKey},
          .check = [](const Properties& settings) { (void)given_url(settings); }};
}

std::string advertised_url(const Properties& settings, std::string listening_url) {
  if (std::string url = given_url(settings); !url.empty()) return url;
  for (const std::string_view every : {"//0.0.0.0:", "//[::]:"}) {
    const std::size_t at = listening_url.find(every);
    if (at != std::string::npos)
      listening_url.replace(at, every.size(), "//" + machine_name() + ":");
  }
  return listening_url;
}

Response Peers::forward(const Assignment& assignment, const Member& to,
                        const Request& request) const {
  if (!may_call(host_, to)) {
    throw RetriableError(
        fmt::format("The datastream runs on the host {}, but {}.", assignment.name_of(to), kNoTls));
  }
  HttpOutcome outcome = client_.send(call_to(to, request, access_.token(), kForwardTimeout));
  if (outcome.reply && !refuses_this_host(*outcome.reply)) {
    outcome.reply->headers.erase("x-restli-protocol-version");  // The router adds its own.
    return std::move(*outcome.reply);
  }
  const bool in_doubt = !outcome.reply && request.method != "GET";
  throw RetriableError(fmt::format(
      "The datastream runs on the host {}, which cannot be asked ({}).{} If that host has died, "
      "another takes over within 30 s; if not, check its {}.",
      assignment.name_of(to), failure_of(to, outcome),
      in_doubt ? " The request may have taken effect." : "", kAdvertisedUrlKey.name));
}

Properties Peers::ask_all(const Assignment& assignment, const std::string& connector,
                          const Request& request, const Take& take) const {
  std::vector<const Member*> asked;
  std::vector<HttpCall> calls;
  Properties failures;
  for (const Member& host : assignment.hosts) {
    if (host.instance == host_.instance_name()) continue;
    if (!connector.empty() && !host.connectors.contains(connector)) continue;
    if (!may_call(host_, host)) {
      failures[host.instance] = kNoTls;
      continue;
    }
    asked.push_back(&host);
    calls.push_back(call_to(host, request, access_.token(), kAskTimeout));
  }
  const std::vector<HttpOutcome> outcomes = client_.send_all(calls);
  for (std::size_t at = 0; at < asked.size(); ++at) {
    const Member& host = *asked[at];
    const std::optional<Response>& reply = outcomes[at].reply;
    if (!reply || reply->status != 200) {
      failures[host.instance] = failure_of(host, outcomes[at]);
    } else if (const auto error = guarded([&] { take(host, reply->body); })) {
      failures[host.instance] =
          fmt::format("{} does not answer as a host does: {}", host.url, *error);
    }
  }
  return failures;
}

}  // namespace weir
