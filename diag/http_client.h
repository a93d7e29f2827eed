#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "weir/route.h"
#include "weir/units.h"

namespace weir {

// How a caller and a host know each other.
struct HttpCredentials {
  std::string token;    // Empty for none.
  std::string ca_file;  // PEM; empty for the system's authorities.
};

struct HttpCall {
  std::string method = "GET";
  std::string url;
  std::string body;  // JSON, unless a header says otherwise.
  Properties headers;
  Millis timeout{30'000};
  bool allow_proxy = false;  // Follows http_proxy and the like, except to loopback.
};

struct HttpOutcome {
  enum class Fault { kNone, kBadUrl, kUntrusted, kNoAnswer };

  // With any status. Header names are in lower case, and those of the connection are left out.
  std::optional<Response> reply;
  std::string failure;  // Why there is no reply. It holds no secret.
  Fault fault = Fault::kNone;
};

// Calls weir hosts, keeping connections for reuse. It follows no redirect. Safe from any thread.
class HttpClient {
 public:
  explicit HttpClient(HttpCredentials credentials) : credentials_(std::move(credentials)) {}

  [[nodiscard]] HttpOutcome send(const HttpCall& call) const;

  // Makes the calls side by side on this thread, and gives their outcomes in order.
  [[nodiscard]] std::vector<HttpOutcome> send_all(const std::vector<HttpCall>& calls) const;

 private:
  using Connections = std::shared_ptr<void>;
  [[nodiscard]] Connections borrow() const;

  HttpCredentials credentials_;
  mutable std::mutex mutex_;
  mutable std::vector<Connections> idle_;
};

}  // namespace weir
