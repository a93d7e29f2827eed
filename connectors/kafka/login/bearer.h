#pragma once

#include "connectors/kafka/login/renewer.h"

namespace weir::kafka {

// A login of one message, which carries what a Renewer has issued.
class BearerExchange final : public LoginExchange {
 public:
  struct Parts {
    std::string message;
    std::vector<std::string> secrets;  // For a broker that quotes them.
    std::string advice;
    bool oauth = true;  // OAUTHBEARER, in which any reply that is not empty is a refusal.
  };

  BearerExchange(Parts parts, std::shared_ptr<Renewer> renewer, Issued issued)
      : parts_(std::move(parts)), renewer_(std::move(renewer)), issued_(std::move(issued)) {}

  [[nodiscard]] std::string first_message() const override { return parts_.message; }
  [[nodiscard]] std::optional<std::string> answer(std::string_view challenge) override;
  [[nodiscard]] std::string refused(std::string reason) override;

 private:
  Parts parts_;
  std::shared_ptr<Renewer> renewer_;
  Issued issued_;
  std::string refusal_;
};

// The first message of OAUTHBEARER (RFC 7628).
[[nodiscard]] std::string oauth_message(std::string_view token, const Properties& extensions);

}  // namespace weir::kafka
