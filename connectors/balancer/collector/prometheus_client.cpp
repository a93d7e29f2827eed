#include "connectors/balancer/collector/prometheus_client.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <memory>

#include "weir/errors.h"
#include "weir/properties.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kMostReplyBytes = std::size_t{512} << 20;

using Url = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;
using Request = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string url_part(const Url& url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url.get(), part, &text, 0) != CURLUE_OK) return "";
  return CurlText(text, curl_free).get();
}

std::size_t on_data(char* data, std::size_t /*one*/, std::size_t size, void* reply) {
  auto& body = *static_cast<std::string*>(reply);
  if (body.size() + size > kMostReplyBytes) return 0;
  try {
    body.append(data, size);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return size;
}

int on_progress(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

Request new_request() {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  Request request(kStarted == CURLE_OK ? curl_easy_init() : nullptr, curl_easy_cleanup);
  if (!request) throw std::runtime_error("cannot start libcurl");
  return request;
}

}  // namespace

void check_prometheus_url(const std::string& url, std::string_view field, bool may_hold_password) {
  const Url parts(curl_url(), curl_url_cleanup);
  const bool parsed = curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  const std::string scheme = parsed ? url_part(parts, CURLUPART_SCHEME) : "";
  if ((scheme != "http" && scheme != "https") || url.find_first_of("?#") != std::string::npos) {
    throw InputError(
        fmt::format("{} must be Prometheus's base URL, such as http://prometheus:9090.", field));
  }
  const bool has_credentials =
      !url_part(parts, CURLUPART_USER).empty() || !url_part(parts, CURLUPART_PASSWORD).empty();
  if (has_credentials && !may_hold_password) {
    throw InputError(fmt::format(
        "{} holds credentials, which would be stored and shown with the datastream. Put the URL in "
        "the host's settings, as connector.<name>.collector.prometheus.url.",
        field));
  }
}

std::string query_prometheus(const std::string& url, const std::string& query, Millis timeout,
                             const std::stop_token& stop) {
  const Request request = new_request();
  CURL* const curl = request.get();
  const CurlText escaped(curl_easy_escape(curl, query.data(), static_cast<int>(query.size())),
                         curl_free);
  const std::string form = fmt::format("query={}", escaped.get());
  const std::string target = url.substr(0, url.find_last_not_of('/') + 1) + "/api/v1/query";
  std::string body;
  curl_easy_setopt(curl, CURLOPT_URL, target.c_str());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, form.c_str());
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(timeout.count()));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);

  const CURLcode outcome = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (outcome == CURLE_OK && (status == 200 || body.starts_with('{'))) return body;
  const std::string cause = outcome == CURLE_OK            ? fmt::format("HTTP status {}", status)
                            : outcome == CURLE_WRITE_ERROR ? "the reply is over 512 MiB"
                                                           : curl_easy_strerror(outcome);
  throw RetriableError(fmt::format("cannot query {}: {}", masked("url", url), cause));
}

}  // namespace weir::balancer
