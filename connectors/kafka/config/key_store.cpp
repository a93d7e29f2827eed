#include "connectors/kafka/config/key_store.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/sha.h>
#include <openssl/store.h>
#include <openssl/ui.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <vector>

#include "config/files.h"
#include "config/text.h"
#include "connectors/kafka/config/openssl.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using openssl::Certificate;
using openssl::Owned;
using openssl::PrivateKey;
using openssl::to_pem;

constexpr std::string_view kJksMagic = "\xFE\xED\xFE\xED";
constexpr std::string_view kJceksMagic = "\xCE\xCE\xCE\xCE";
constexpr std::string_view kPemBegin = "-----BEGIN ";
constexpr std::string_view kDashes = "-----";
constexpr std::size_t kSha1Bytes = SHA_DIGEST_LENGTH;

[[noreturn]] void damaged() { throw InputError("it is damaged or cut short. Copy it again."); }

[[noreturn]] void wrong_key_password() {
  throw InputError("its private key is damaged, or ssl.key.password is missing or wrong.");
}

[[noreturn]] void convert(std::string_view cause, std::string_view name) {
  throw InputError(fmt::format(
      "{}. Convert it, on Java 17 or later, with `keytool -importkeystore -srckeystore {} "
      "-destkeystore converted.p12 -deststoretype PKCS12`.",
      cause, name));
}

template <typename Object, auto Decode>
Object from_der(std::string_view der) {
  const auto* cursor = reinterpret_cast<const unsigned char*>(der.data());
  Object object{Decode(nullptr, &cursor, static_cast<long>(der.size()))};
  ERR_clear_error();
  return object;
}

// PEM in a properties value has lost its line breaks, or spells them "\n". OpenSSL needs them.
std::string restore_lines(std::string_view text) {
  std::string pem;
  for (auto begin = text.find(kPemBegin); begin != kNotFound; begin = text.find(kPemBegin)) {
    text.remove_prefix(begin + kPemBegin.size());
    const auto label_end = text.find(kDashes);
    const auto end = text.find("-----END ");
    if (end == kNotFound || end < label_end + kDashes.size()) damaged();
    const std::string_view label = text.substr(0, label_end);
    std::string_view body = text.substr(0, end).substr(label_end + kDashes.size());
    pem += fmt::format("{}{}{}", kPemBegin, label, kDashes);
    if (body.find(':') != kNotFound) {  // Headers, which only a real file has.
      pem += body;
    } else {
      for (std::size_t at = 0, count = 0; at < body.size(); ++at) {
        if (body[at] == '\\') {
          ++at;
        } else if (body[at] > ' ') {
          if (count++ % 64 == 0) pem += '\n';
          pem += body[at];
        }
      }
      pem += '\n';
    }
    pem += fmt::format("-----END {}{}\n", label, kDashes);
  }
  return pem;
}

// The key's certificate and then each issuer, whatever their order was. A root is of no use to
// send.
std::string chain_of(const PrivateKey& key, std::vector<Certificate> pool) {
  std::vector<Certificate> chain;
  auto next = std::ranges::find_if(
      pool, [&](const auto& each) { return X509_check_private_key(each.get(), key.get()) == 1; });
  while (next != pool.end()) {
    chain.push_back(std::move(*next));
    pool.erase(next);
    next = std::ranges::find_if(pool, [&](const auto& each) {
      return X509_check_issued(each.get(), chain.back().get()) == X509_V_OK &&
             X509_self_signed(each.get(), 0) != 1;
    });
  }
  ERR_clear_error();
  return to_pem(chain);
}

KeyStore assemble(const PrivateKey& key, std::vector<Certificate> certificates) {
  KeyStore store{.trusted = to_pem(certificates)};
  if (key) {
    store.key = to_pem(key);
    store.chain = chain_of(key, std::move(certificates));
  }
  return store;
}

// Java long protected PKCS12 with RC2, which OpenSSL 3 keeps in its legacy provider. This makes it
// available to one thread while a store is read, and so never to TLS. OpenSSL 3.0 decrypts PKCS12
// in the thread's default context, whichever one it is given.
class LegacyProviderScope {
 public:
  LegacyProviderScope() : before_(OSSL_LIB_CTX_set0_default(library())) {}
  LegacyProviderScope(const LegacyProviderScope&) = delete;
  ~LegacyProviderScope() { OSSL_LIB_CTX_set0_default(before_); }

 private:
  static OSSL_LIB_CTX* library() {
    static OSSL_LIB_CTX* const kLibrary = [] {
      OSSL_LIB_CTX* made = OSSL_LIB_CTX_new();
      OSSL_PROVIDER_load(made, "default");
      OSSL_PROVIDER_load(made, "legacy");
      ERR_clear_error();
      return made;
    }();
    return kLibrary;
  }

  OSSL_LIB_CTX* before_;
};

struct StorePassword {
  std::string_view text;
  bool asked = false;
};

int give_password(char* buffer, int size, int /*encrypting*/, void* opaque) {
  auto& password = *static_cast<StorePassword*>(opaque);
  password.asked = true;
  return static_cast<int>(password.text.copy(buffer, size));
}

// What OSSL_STORE finds in PEM, DER or PKCS12. It passes over what it cannot read.
struct StoreContents {
  PrivateKey key;  // The first.
  std::vector<Certificate> certificates;
  bool needs_password = false;
  bool wrong_pkcs12_password = false;
  bool unreadable_pkcs12 = false;
};

StoreContents load_store(std::string_view bytes, std::string_view password_text) {
  StorePassword password{password_text};
  const LegacyProviderScope legacy;
  // At the end of a memory BIO, OSSL_STORE drops the items of a PKCS12 that it has yet to return.
  const std::string padded = std::string(bytes) + '\n';
  const openssl::Bio bio = openssl::memory_bio(padded);
  const Owned<UI_METHOD, UI_destroy_method> prompt{
      UI_UTIL_wrap_read_pem_callback(give_password, 0)};
  const Owned<OSSL_STORE_CTX, OSSL_STORE_close> store{OSSL_STORE_attach(
      bio.get(), "file", nullptr, nullptr, prompt.get(), &password, nullptr, nullptr, nullptr)};
  if (!store) throw std::runtime_error("cannot start OpenSSL: " + openssl::take_error());

  StoreContents found;
  while (OSSL_STORE_eof(store.get()) == 0) {
    const long position = BIO_tell(bio.get());
    const Owned<OSSL_STORE_INFO, OSSL_STORE_INFO_free> item{OSSL_STORE_load(store.get())};
    const int type = item ? OSSL_STORE_INFO_get_type(item.get()) : 0;
    if (type == OSSL_STORE_INFO_CERT) {
      found.certificates.emplace_back(OSSL_STORE_INFO_get1_CERT(item.get()));
    } else if (type == OSSL_STORE_INFO_PKEY && !found.key) {
      found.key.reset(OSSL_STORE_INFO_get1_PKEY(item.get()));
    }
    while (const unsigned long error = ERR_get_error()) {
      found.unreadable_pkcs12 |= ERR_GET_LIB(error) == ERR_LIB_PKCS12;
      found.wrong_pkcs12_password |=
          ERR_GET_LIB(error) == ERR_LIB_OSSL_STORE &&
          ERR_GET_REASON(error) == OSSL_STORE_R_ERROR_VERIFYING_PKCS12_MAC;
    }
    if (!item && BIO_tell(bio.get()) == position) break;
  }
  found.needs_password = password.asked;
  return found;
}

std::size_t count_certificates(std::string_view pem) {
  constexpr std::string_view kLabelEnd = " CERTIFICATE-----";
  std::size_t labels = 0;
  for (auto at = pem.find(kLabelEnd); at != kNotFound; at = pem.find(kLabelEnd, at + 1)) ++labels;
  return labels / 2;  // BEGIN and END.
}

KeyStore read_pem(std::string_view text, StoreUse use, const std::string& password) {
  constexpr std::string_view kKeyLabelEnd = "PRIVATE KEY-----";
  const std::string pem = restore_lines(text);
  StoreContents found = load_store(pem, password);
  if (use == StoreUse::kTrust) {
    found.key.reset();
  } else if (const std::size_t begin = pem.find(kKeyLabelEnd); begin != kNotFound) {
    // A later key must not stand in for a first that cannot be read, since it is someone else's.
    const std::size_t end = pem.find('\n', pem.find(kKeyLabelEnd, begin + 1));
    if (pem.find(kKeyLabelEnd, end) != kNotFound)
      found.key = load_store(pem.substr(0, end), password).key;
    if (!found.key) wrong_key_password();
  }
  if (found.certificates.size() < count_certificates(pem)) damaged();
  return assemble(found.key, std::move(found.certificates));
}

KeyStore read_der(std::string_view der, const std::string& password, std::string_view name) {
  StoreContents found = load_store(der, password);
  if (found.key || !found.certificates.empty()) {
    return assemble(found.key, std::move(found.certificates));
  }
  if (found.wrong_pkcs12_password) {
    throw InputError("the password of this PKCS12 store is missing or wrong.");
  }
  if (found.unreadable_pkcs12) {
    convert("this PKCS12 store uses a cipher that the loaded OpenSSL lacks, such as RC2", name);
  }
  if (found.needs_password) return {};  // A PKCS12 store with no entry.
  throw InputError(
      "it is not PEM, PKCS12 or JKS, or it is damaged or cut short. If it is base64 of one, decode "
      "it first.");
}

std::string sha1(const std::string& bytes) {
  std::string digest(kSha1Bytes, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

// Java hashes a password's UTF-16 code units, high byte first.
std::string java_chars(const std::string& password) {
  int size = 0;
  unsigned char* units =
      OPENSSL_utf82uni(password.data(), static_cast<int>(password.size()), nullptr, &size);
  std::string bytes = units ? std::string(units, units + size - 2) : "";  // Less its terminator.
  OPENSSL_free(units);
  return bytes;
}

// JKS hides a key as: salt, key XOR a chain of SHA-1 digests, checksum.
PrivateKey unlock_jks_key(std::string_view der, const std::string& password) {
  const auto envelope = from_der<Owned<X509_SIG, X509_SIG_free>, d2i_X509_SIG>(der);
  if (!envelope) damaged();
  const ASN1_OCTET_STRING* octets = nullptr;
  X509_SIG_get0(envelope.get(), nullptr, &octets);
  const std::string hidden(octets->data, octets->data + octets->length);
  if (hidden.size() <= 2 * kSha1Bytes) damaged();
  const std::string secret = java_chars(password);
  std::string pad = hidden.substr(0, kSha1Bytes);
  std::string plain = hidden.substr(kSha1Bytes, hidden.size() - 2 * kSha1Bytes);
  for (std::size_t at = 0; at < plain.size(); ++at) {
    if (at % kSha1Bytes == 0) pad = sha1(secret + pad);
    plain[at] ^= pad[at % kSha1Bytes];
  }
  if (!hidden.ends_with(sha1(secret + plain))) wrong_key_password();
  return from_der<PrivateKey, d2i_AutoPrivateKey>(plain);
}

struct JksFields {
  std::string_view rest;

  std::string_view take(std::size_t count) {
    if (count > rest.size()) damaged();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }
  std::string_view sized(std::size_t width) { return take(number(width)); }
  Certificate certificate() {
    sized(2);  // Its type, always X.509.
    auto read = from_der<Certificate, d2i_X509>(sized(4));
    if (!read) damaged();
    return read;
  }
};

KeyStore read_jks(std::string_view bytes, StoreUse use, const StorePasswords& passwords,
                  std::string_view name) {
  constexpr std::size_t kVersion = 2, kKeyEntry = 1, kCertificateEntry = 2;
  JksFields in{bytes.substr(kJksMagic.size())};
  if (in.number(4) != kVersion) convert("this store is of a version that weir cannot read", name);
  std::string_view hidden_key;
  std::vector<Certificate> certificates;
  for (std::size_t entries = in.number(4); entries > 0; --entries) {
    const std::size_t kind = in.number(4);
    in.sized(2);  // The alias.
    in.take(8);   // The date.
    if (kind == kCertificateEntry) {
      certificates.push_back(in.certificate());
      continue;
    }
    if (kind != kKeyEntry) convert("this store holds a secret key, which weir cannot skip", name);
    if (const std::string_view key = in.sized(4); hidden_key.empty()) hidden_key = key;
    for (std::size_t count = in.number(4), at = 0; at < count; ++at) {
      Certificate link = in.certificate();
      // Java trusts an entry's own certificate, but not its issuers.
      if (at == 0 || use == StoreUse::kIdentity) certificates.push_back(std::move(link));
    }
  }
  const std::string signed_part(bytes.substr(0, bytes.size() - in.rest.size()));
  const std::string_view digest = in.take(kSha1Bytes);
  // The odd words are part of the format.
  if (!passwords.store.empty() &&
      digest != sha1(java_chars(passwords.store) + "Mighty Aphrodite" + signed_part)) {
    throw InputError("the password of this JKS store is wrong, or the store is damaged.");
  }
  if (use == StoreUse::kTrust || hidden_key.empty()) return assemble({}, std::move(certificates));
  if (bytes.starts_with(kJceksMagic)) convert("weir cannot read the key of a JCEKS store", name);
  return assemble(unlock_jks_key(hidden_key, passwords.key), std::move(certificates));
}

}  // namespace

PrivateKey read_signing_key(std::string_view bytes, const std::string& password) {
  if (bytes.starts_with("MI")) {
    const auto wrapped =
        fmt::format("{0}PRIVATE KEY-----{1}-----END PRIVATE KEY-----", kPemBegin, bytes);
    return read_signing_key(wrapped, password);
  }
  if (bytes.find(kPemBegin) != kNotFound) {
    try {
      return openssl::read_private_key(restore_lines(bytes), password);
    } catch (const InputError&) {
      return nullptr;
    }
  }
  PrivateKey key{d2i_PKCS8PrivateKey_bio(openssl::memory_bio(bytes).get(), nullptr, nullptr,
                                         const_cast<char*>(password.c_str()))};
  if (!key) key.reset(d2i_PrivateKey_bio(openssl::memory_bio(bytes).get(), nullptr));
  ERR_clear_error();
  return key;
}

KeyStore read_key_store(std::string_view bytes, StoreUse use, const StorePasswords& passwords,
                        std::string_view name) {
  StorePasswords filled = passwords;
  if (filled.key.empty()) filled.key = filled.store;
  if (bytes.starts_with(kJksMagic) || bytes.starts_with(kJceksMagic)) {
    return read_jks(bytes, use, filled, name);
  }
  if (bytes.empty()) throw InputError("it is empty.");
  if (bytes.find(kPemBegin) != kNotFound) return read_pem(bytes, use, filled.key);
  if (bytes.starts_with("\xFF\xFE")) {  // UTF-16, as PowerShell saves text.
    return read_pem(decode_text(std::string(bytes), "its text"), use, filled.key);
  }
  return read_der(bytes, filled.store.empty() ? filled.key : filled.store, name);
}

}  // namespace weir::kafka
