#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir::kafka::wire {

// The client's side of one login with PLAIN (RFC 4616), SCRAM-SHA-256 or SCRAM-SHA-512 (RFC 5802).
class SaslLogin {
 public:
  // `nonce` must be new for each login.
  SaslLogin(std::string mechanism, std::string user, std::string password, std::string nonce);

  [[nodiscard]] std::string first_message() const;

  // The answer to the broker's message, or nothing once the login is complete. Throws
  // MalformedReply, also when a SCRAM broker fails to prove that it knows the password.
  [[nodiscard]] std::optional<std::string> answer(std::string_view challenge);

 private:
  [[nodiscard]] std::string introduction() const;
  [[nodiscard]] std::string prove(std::string_view challenge);

  std::string mechanism_;
  std::string user_;
  std::string password_;
  std::string nonce_;
  std::string broker_signature_;  // What the broker must send last; empty until it is known.
};

[[nodiscard]] std::string random_nonce();

}  // namespace weir::kafka::wire
