#include "cli/host_client.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "config/errors.h"

namespace weir {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kReadSeconds = 30;
constexpr long kWriteSeconds = 120;  // A stop may take 90.

std::size_t append(char* data, std::size_t, std::size_t size, void* body) {
  static_cast<std::string*>(body)->append(data, size);
  return size;
}

}  // namespace

HostClient::HostClient(std::string url)
    : url_(std::move(url)), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw std::runtime_error("cannot start libcurl");
  if (url_.find("://") == std::string::npos) url_.insert(0, "http://");
  while (url_.ends_with('/')) url_.pop_back();
  if (!url_.starts_with("http://") && !url_.starts_with("https://")) {
    throw InputError("--url or WEIR_URL must be like http://HOST:PORT.");
  }
}

Response HostClient::send(const std::string& method, const std::string& target,
                          const std::string& body) {
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  Response reply;
  CURL* curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, (url_ + target).c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, method == "GET" ? kReadSeconds : kWriteSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  if (url_.starts_with("http://127.") || url_.starts_with("http://localhost:")) {
    curl_easy_setopt(curl, CURLOPT_PROXY, "");  // A proxy's loopback is not ours.
  }
  if (method != "GET") {
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  }
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    const std::string message = fmt::format(
        "no answer from the host at {}: {}. Start one with `weir serve`, or set --url or WEIR_URL.",
        masked("", url_), curl_easy_strerror(code));
    if (code == CURLE_URL_MALFORMAT) throw InputError(message);
    throw RetriableError(message);
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  return reply;
}

Json HostClient::accept(const Response& reply) const {
  const Json body = reply.body.empty() ? Json() : Json::parse(reply.body, nullptr, false);
  if (reply.status / 100 == 2 && !body.is_discarded()) return body;
  if (!body.contains("message") || !body["message"].is_string()) {
    throw std::runtime_error(
        fmt::format("{} answered with status {}, and not as a weir host does. Check the URL.",
                    masked("", url_), reply.status));
  }
  const std::string message = body["message"];
  if (reply.status / 100 == 4 && reply.status != 408) throw InputError(message);
  throw std::runtime_error(message);
}

Json HostClient::ask(const std::string& method, const std::string& target,
                     const std::string& body) {
  return accept(send(method, target, body));
}

}  // namespace weir
