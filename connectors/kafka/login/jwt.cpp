#include "connectors/kafka/login/jwt.h"

#include <openssl/ecdsa.h>
#include <openssl/rand.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "connectors/kafka/config/openssl.h"
#include "connectors/kafka/config/setting_reader.h"
#include "connectors/kafka/login/issuer.h"
#include "connectors/kafka/protocol/codec.h"

namespace weir::kafka {
namespace {

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require_signed(bool succeeded) {
  if (!succeeded) throw std::runtime_error("cannot sign the assertion: " + openssl::take_error());
}

// Empty if it is not base64url.
std::string from_base64url(std::string text) {
  while (text.ends_with('=')) text.pop_back();
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  const std::size_t size = text.size() * 3 / 4;
  text.resize((text.size() + 3) / 4 * 4, 'A');
  std::string bytes(text.size(), '\0');
  if (EVP_DecodeBlock(bytes_of(bytes), bytes_of(text), static_cast<int>(text.size())) < 0)
    return "";
  bytes.resize(size);
  return bytes;
}

// A JWT has an ECDSA signature's two numbers side by side, where OpenSSL gives DER.
std::string side_by_side(std::string der) {
  constexpr int kHalf = 32;
  const unsigned char* cursor = bytes_of(der);
  const openssl::Owned<ECDSA_SIG, ECDSA_SIG_free> pair{
      d2i_ECDSA_SIG(nullptr, &cursor, static_cast<long>(der.size()))};
  std::string both(std::size_t{2} * kHalf, '\0');
  require_signed(pair && BN_bn2binpad(ECDSA_SIG_get0_r(pair.get()), bytes_of(both), kHalf) > 0 &&
                 BN_bn2binpad(ECDSA_SIG_get0_s(pair.get()), bytes_of(both) + kHalf, kHalf) > 0);
  return both;
}

std::string jwt_signature(const std::string& pem, std::string text) {
  const openssl::PrivateKey key = openssl::read_private_key(pem, "");
  const openssl::Owned<EVP_MD_CTX, EVP_MD_CTX_free> signer{EVP_MD_CTX_new()};
  require_signed(key && signer &&
                 EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1);
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  std::size_t size = signature.size();
  require_signed(
      EVP_DigestSign(signer.get(), bytes_of(signature), &size, bytes_of(text), text.size()) == 1);
  signature.resize(size);
  return EVP_PKEY_is_a(key.get(), "EC") == 1 ? side_by_side(signature) : signature;
}

// A number of seconds, up to about the year 5000.
std::optional<std::int64_t> seconds_as_ms(std::string_view text) {
  const auto seconds = to_number(text);
  if (!seconds || *seconds <= 0) return std::nullopt;
  return static_cast<std::int64_t>(std::min(*seconds, 1e11) * 1000);
}

}  // namespace

std::string to_base64url(std::string_view bytes) {
  std::string text = wire::to_base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

std::string make_jwt(const Properties& recipe, std::int64_t now_ms) {
  auto parts = nlohmann::json::parse(setting_of(recipe, "template"));
  nlohmann::json& claims = parts["payload"];
  const std::int64_t now = now_ms / 1000;
  claims["iat"] = now;
  claims["exp"] = now + to_integer(setting_of(recipe, "seconds")).value_or(0);
  if (const auto earlier = to_integer(setting_of(recipe, "backdated")))
    claims["nbf"] = now - *earlier;
  if (recipe.contains("jti")) {
    std::string random(16, '\0');
    require_signed(RAND_bytes(bytes_of(random), static_cast<int>(random.size())) == 1);
    claims["jti"] = to_base64url(random);
  }
  const std::string text = to_base64url(parts["header"].dump()) + '.' + to_base64url(claims.dump());
  const std::string key = setting_of(recipe, "key");
  return text + '.' + (key.empty() ? "" : to_base64url(jwt_signature(key, text)));
}

std::optional<Validity> token_validity(std::string_view token, std::string_view expires_in,
                                       std::int64_t now_ms) {
  const std::vector<std::string> parts = split_list(token, '.');
  const std::string claims = parts.size() < 2 ? "" : from_base64url(parts[1]);
  const auto end = seconds_as_ms(json_field(claims, "exp"));
  const auto life = seconds_as_ms(expires_in);
  // A token that is over as it arrives only shows that this machine's clock is ahead.
  if (life && (!end || *end <= now_ms || *end > now_ms + *life)) {
    return Validity{now_ms, now_ms + *life};
  }
  if (!end) return std::nullopt;
  const std::int64_t start = seconds_as_ms(json_field(claims, "iat")).value_or(now_ms);
  return Validity{std::min({start, now_ms, *end}), *end};
}

}  // namespace weir::kafka
