#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "framework/api/mutex.h"
#include "weir/route.h"
#include "weir/units.h"

namespace weir {

struct HttpUrl {
  std::string host;  // An IPv6 address has its brackets.
  std::string port;  // The scheme's, if it names none.
  bool has_credentials = false;
};

// Nothing unless this is an http:// or https:// URL that HttpClient can use.
[[nodiscard]] std::optional<HttpUrl> parse_http_url(const std::string& url);

struct HttpCredentials {
  std::string token;    // A bearer token; empty for none.
  std::string ca_file;  // PEM; empty for the system's authorities.

  // As PEM text: authorities in place of that file, and a client certificate with its key.
  std::string authorities{};
  std::string certificate{};
  std::string key{};
  bool check_name = true;
};

struct HttpCall {
  std::string method = "GET";
  std::string url;
  std::string body;  // JSON, unless a header says otherwise.
  Properties headers;
  Properties form;  // If there is any, it is sent URL-encoded in place of `body`.
  Millis timeout{30'000};
  bool allow_proxy = false;        // Follows http_proxy and the like.
  bool allow_compression = false;  // The reply's body is then unpacked.
};

struct HttpOutcome {
  enum class Fault { kNone, kBadUrl, kUntrusted, kNoAnswer };

  // With any status. Header names are in lower case, and those of the connection are left out.
  std::optional<Response> reply;
  std::string failure;  // Why there is no reply. It holds no secret.
  Fault fault = Fault::kNone;
};

// The one wrapper of libcurl. It keeps connections for reuse, and follows no redirect. Safe from
// any thread. A call blocks until its reply, its timeout or a stop request.
class HttpClient {
 public:
  explicit HttpClient(HttpCredentials credentials) : credentials_(std::move(credentials)) {}

  [[nodiscard]] HttpOutcome send(const HttpCall& call, const std::stop_token& stop = {}) const;

  // Makes the calls side by side on this thread, and gives their outcomes in order.
  [[nodiscard]] std::vector<HttpOutcome> send_all(const std::vector<HttpCall>& calls,
                                                  const std::stop_token& stop = {}) const;

 private:
  using Connections = std::shared_ptr<void>;
  [[nodiscard]] Connections borrow() const;

  HttpCredentials credentials_;
  mutable Mutex mutex_;
  mutable std::vector<Connections> idle_ GUARDED_BY(mutex_);
};

}  // namespace weir
