#include "connectors/kafka/login/bearer.h"

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/kafka/login/issuer.h"
#include "connectors/kafka/protocol/codec.h"

namespace weir::kafka {

// The broker ends a login that it has refused only after one more message.
std::optional<std::string> BearerExchange::answer(std::string_view challenge) {
  if (!refusal_.empty()) throw wire::MalformedReply("it goes on with a login that it has refused");
  if (!parts_.oauth || challenge.empty()) return std::nullopt;
  refusal_ = challenge;
  return "\x01";
}

std::string BearerExchange::refused(std::string reason) {
  renewer_->note_refusal(issued_);
  if (reason.find(refusal_) == kNotFound) reason += ": " + refusal_;
  return fmt::format("{}. {}", without_secrets(std::move(reason), parts_.secrets), parts_.advice);
}

std::string oauth_message(std::string_view token, const Properties& extensions) {
  constexpr char kBreak = 1;
  std::string message = fmt::format("n,,{0}auth=Bearer {1}{0}", kBreak, token);
  for (const auto& [name, value] : extensions)
    message += fmt::format("{}={}{}", name, value, kBreak);
  return message + kBreak;
}

}  // namespace weir::kafka
