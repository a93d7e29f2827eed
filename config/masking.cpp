#include "config/masking.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/syntax.h"
#include "config/text.h"
#include "weir/properties.h"

namespace weir {
namespace {

constexpr std::string_view kHidden = "[hidden]";

bool has_any(std::string_view text, const auto& parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return text.find(part) != kNotFound; });
}

bool ends_with_any(std::string_view text, const auto& endings) {
  return std::ranges::any_of(endings, [&](const char* end) { return text.ends_with(end); });
}

}  // namespace

bool is_secret(std::string_view key) {
  constexpr std::array kSigns{"passw",
                              "passphrase",
                              "secret",
                              "jaas",
                              "credential",
                              "user.info",
                              "key.pem",
                              "keystore.key",
                              "private.key",
                              "apikey",
                              "api.key",
                              "authorization",
                              "webhook",
                              "oauthbearer.config",
                              "producer.additional.configs",
                              "consumer.additional.configs"};
  constexpr std::array kEndings{"token", "pwd", ".pass"};
  std::string name = to_lower(key);
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == '-'; }, '.');
  return has_any(name, kSigns) || ends_with_any(name, kEndings) ||
         nearest(name.substr(name.rfind('.') + 1), {"password"}).has_value();
}

bool holds_secret(std::string_view value) {
  constexpr std::array kSigns{
      "private key-----", "password=", "loginmodule ", "?token=", "&token=", "_token=", "_secret="};
  return has_any(to_lower(value), kSigns);
}

std::string masked(std::string_view key, std::string_view value) {
  if (!value.empty() && (is_secret(key) || holds_secret(value))) return std::string(kHidden);
  const std::size_t scheme = value.find("://");
  const std::size_t at = value.rfind('@');
  if (scheme == kNotFound || at == kNotFound || at < scheme) return std::string(value);
  return fmt::format("{}{}{}", value.substr(0, scheme + 3), kHidden, value.substr(at));
}

std::string masked_if_in_doubt(std::string_view key, std::string_view value) {
  constexpr std::array kHints{"sasl", "ssl", "jas", "pas", "pw", "secr", "tok"};
  constexpr std::array kHarmlessAnywhere{".algorithm", ".location", ".mechanism", ".mechanisms",
                                         ".protocol",  ".servers",  ".type",      ".verification"};
  constexpr std::array kHarmless{".acks",  ".codec",  ".config", ".debug", ".id",      ".level",
                                 ".reset", ".policy", ".rack",   ".ms",    ".strategy"};
  const std::string name = to_lower(key);
  const std::string word = to_lower(value);
  const bool plain = ends_with_any(name, kHarmless) || to_number(word) || word == "true" ||
                     word == "false" || name.find(".query.") != kNotFound;
  const bool shown = ends_with_any(name, kHarmlessAnywhere) || (plain && !has_any(name, kHints));
  return masked(shown ? key : "secret", value);
}

std::string without_credentials(std::string_view message) {
  std::string out;
  for (std::size_t scheme = message.find("://"); scheme != kNotFound;
       scheme = message.find("://")) {
    out += message.substr(0, scheme + 3);
    message.remove_prefix(scheme + 3);
    const std::size_t at = message.substr(0, message.find_first_of("/ \n")).rfind('@');
    if (at == kNotFound) continue;
    out += kHidden;
    message.remove_prefix(at);
  }
  return out.append(message);
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const auto first = static_cast<unsigned char>(text[0]);
    const auto last = static_cast<unsigned char>(text[std::max<std::size_t>(length, 1) - 1]);
    // A terminal that is not in UTF-8 takes a lone byte from 0x80 to 0x9F for a control too.
    const bool c1 = (length == 0 || first == 0xC2) && last < 0xA0;
    if (first < ' ' || first == 0x7F || c1) {
      out += fmt::format("\\x{:02x}", last);
    } else {
      out += text.substr(0, std::max<std::size_t>(length, 1));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

}  // namespace weir
