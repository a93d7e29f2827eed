#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/kafka/config/cluster.h"
#include "framework/api/changing_secrets.h"
#include "weir/clock.h"

namespace weir::kafka {

// The client's side of one SASL login on one connection. Nothing here blocks.
class LoginExchange {
 public:
  virtual ~LoginExchange() = default;

  [[nodiscard]] virtual std::string first_message() const = 0;

  // The answer to the broker's message, or nothing once the login is complete.
  [[nodiscard]] virtual std::optional<std::string> answer(std::string_view challenge) = 0;

  // The broker has refused the login. Returns its reason with no secret in it, and the fix. Throws
  // RetriableError if the token or ticket has only expired on the way.
  [[nodiscard]] virtual std::string refused(std::string reason) = 0;
};

// One identity at one cluster, with the token, keys or ticket that proves it. Safe from any thread.
class Login {
 public:
  virtual ~Login() = default;

  // Whom begin() may wait for, as in "the KDC". If it is empty, begin() never blocks.
  [[nodiscard]] virtual std::string issuer() const { return ""; }

  // Begins to fetch what logins need, and to keep it valid. begin() does so too.
  virtual void start() {}

  // For the broker of that name. Throws RetriableError if the issuer does not answer by then, and
  // another error if it refuses.
  [[nodiscard]] virtual std::unique_ptr<LoginExchange> begin(const std::string& host,
                                                             Instant deadline) = 0;

  [[nodiscard]] virtual std::optional<SecretStatus> status() const { return std::nullopt; }
};

// Each takes translated settings, and connects to nothing yet.
[[nodiscard]] std::shared_ptr<Login> make_oauth_login(const Cluster& cluster);
[[nodiscard]] std::shared_ptr<Login> make_aws_login(const Cluster& cluster);
[[nodiscard]] std::shared_ptr<Login> make_kerberos_login(const Cluster& cluster);

}  // namespace weir::kafka
