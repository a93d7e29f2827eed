#include "connectors/kafka/net/sasl.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "config/text.h"
#include "connectors/kafka/protocol/codec.h"

namespace weir::kafka::wire {
namespace {

// Fewer would make the proof cheap to crack, and more would hold the caller past its timeout.
constexpr std::int64_t kMinIterations = 4096;
constexpr std::int64_t kMaxIterations = 200'000;

const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
int length(std::string_view bytes) { return static_cast<int>(bytes.size()); }

void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL cannot compute a SCRAM login.");
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int count = EVP_DecodeBlock(out(bytes), in(text), length(text));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (count <= padding) throw MalformedReply("its SCRAM salt is not base64");
  bytes.resize(count - padding);
  return bytes;
}

std::string attribute(std::string_view message, std::string_view start) {
  for (const std::string& part : split_list(message)) {
    if (part.starts_with(start)) return part.substr(start.size());
  }
  throw MalformedReply(fmt::format("its SCRAM message has no {}", start));
}

std::string hmac(const EVP_MD* digest, std::string_view key, std::string_view data) {
  std::string mac(EVP_MD_get_size(digest), '\0');
  require(HMAC(digest, key.data(), length(key), in(data), data.size(), out(mac), nullptr) !=
          nullptr);
  return mac;
}

}  // namespace

SaslLogin::SaslLogin(std::string mechanism, std::string user, std::string password,
                     std::string nonce)
    : mechanism_(std::move(mechanism)),
      user_(std::move(user)),
      password_(std::move(password)),
      nonce_(std::move(nonce)) {}

std::string SaslLogin::first_message() const {
  return mechanism_ == "PLAIN" ? '\0' + user_ + '\0' + password_ : "n,," + introduction();
}

std::optional<std::string> SaslLogin::answer(std::string_view challenge) {
  if (mechanism_ == "PLAIN") return std::nullopt;
  if (broker_signature_.empty()) return prove(challenge);
  if (attribute(challenge, "v=") != broker_signature_) {
    throw MalformedReply("its SCRAM signature is wrong, so it does not know the password");
  }
  return std::nullopt;
}

std::string SaslLogin::introduction() const {
  std::string name;
  for (const char c : user_) name += c == '=' ? "=3D" : c == ',' ? "=2C" : std::string(1, c);
  return fmt::format("n={},r={}", name, nonce_);
}

std::string SaslLogin::prove(std::string_view challenge) {
  const std::string nonce = attribute(challenge, "r=");
  const std::string salt = from_base64(attribute(challenge, "s="));
  const std::int64_t iterations = to_integer(attribute(challenge, "i=")).value_or(0);
  if (!nonce.starts_with(nonce_)) throw MalformedReply("its SCRAM nonce is of another login");
  if (iterations < kMinIterations || iterations > kMaxIterations) {
    throw MalformedReply(fmt::format("its SCRAM iteration count is outside {} to {}",
                                     kMinIterations, kMaxIterations));
  }

  const EVP_MD* digest = mechanism_ == "SCRAM-SHA-256" ? EVP_sha256() : EVP_sha512();
  std::string salted(EVP_MD_get_size(digest), '\0');
  require(PKCS5_PBKDF2_HMAC(password_.data(), length(password_), in(salt), length(salt),
                            static_cast<int>(iterations), digest, length(salted),
                            out(salted)) == 1);
  const std::string client_key = hmac(digest, salted, "Client Key");
  std::string stored_key(salted.size(), '\0');
  require(EVP_Digest(client_key.data(), client_key.size(), out(stored_key), nullptr, digest,
                     nullptr) == 1);

  const std::string unproved = "c=biws,r=" + nonce;  // biws is "n,,": no channel binding.
  const std::string transcript = fmt::format("{},{},{}", introduction(), challenge, unproved);
  std::string proof = hmac(digest, stored_key, transcript);
  for (std::size_t i = 0; i < proof.size(); ++i) proof[i] ^= client_key[i];
  broker_signature_ = to_base64(hmac(digest, hmac(digest, salted, "Server Key"), transcript));
  return unproved + ",p=" + to_base64(proof);
}

std::string random_nonce() {
  std::string bytes(24, '\0');
  require(RAND_bytes(out(bytes), length(bytes)) == 1);
  return to_base64(bytes);
}

}  // namespace weir::kafka::wire
