#include "diag/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "config/files.h"
#include "weir/clock.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr Key kCertificateKey{
    .name = "httpTls.certificate",
    .help =
        "A PEM file of the host's certificate and then any intermediate ones. It turns on TLS, "
        "and is read again when it changes."};
constexpr Key kPrivateKeyKey{
    .name = "httpTls.key",
    .help = "A PEM file of its private key, unencrypted; by default the certificate's file."};
constexpr Key kAuthoritiesKey{
    .name = "httpTls.ca",
    .help =
        "A PEM file of the authorities to trust when this host calls the other hosts; by default "
        "the system's."};

std::string take_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

[[noreturn]] void refuse(std::string_view origin, const std::string& file, std::string_view cause) {
  throw InputError(fmt::format("{}: {} {}.", origin, file, cause));
}

// What stands in place of a path may be the key itself, so a path is shown only if it is like one.
std::string read_pem(const std::string& file, std::string_view origin) {
  constexpr std::size_t kLongestName = 100;
  if (file.empty() || file == "-" || file.find("-----") != std::string::npos ||
      file.size() - (file.rfind('/') + 1) > kLongestName || file.ends_with('=')) {
    throw InputError(fmt::format("{} must be the path of a PEM file.", origin));
  }
  try {
    return read_file(file);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", origin, error.what()));
  }
}

void require_certificate(const std::string& file, std::string_view origin) {
  if (read_pem(file, origin).find("CERTIFICATE-----") != std::string::npos) return;
  refuse(origin, file,
         "holds no PEM certificate. Convert DER with `openssl x509 -inform der`, and PKCS12 with "
         "`openssl pkcs12 -noenc`");
}

void use_key(SSL_CTX* context, const std::string& file, std::string_view origin) {
  const std::string pem = read_pem(file, origin);
  if (pem.find("PRIVATE KEY-----") == std::string::npos) {
    refuse(origin, file, "holds no PEM private key. Set httpTls.key to the file that does");
  }
  if (pem.find("ENCRYPTED PRIVATE KEY") != std::string::npos ||
      pem.find("4,ENCRYPTED") != std::string::npos) {
    refuse(origin, file, "is encrypted. Write a plain copy with `openssl pkey -in KEY -out COPY`");
  }
  if (SSL_CTX_use_PrivateKey_file(context, file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    refuse(origin, file,
           fmt::format("is not the key of the first certificate in httpTls.certificate ({})",
                       take_error()));
  }
}

}  // namespace

Keys tls_keys() { return {kCertificateKey, kPrivateKeyKey, kAuthoritiesKey}; }

TlsContext server_tls(const Settings& settings) {
  if (!settings.given(kCertificateKey)) {
    if (!settings.given(kPrivateKeyKey)) return nullptr;
    throw InputError("httpTls.key needs httpTls.certificate. Set both, or neither.");
  }
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) throw std::runtime_error("cannot start OpenSSL: " + take_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  const std::string chain = settings.text(kCertificateKey);
  require_certificate(chain, kCertificateKey.name);
  if (SSL_CTX_use_certificate_chain_file(context.get(), chain.c_str()) != 1) {
    refuse(kCertificateKey.name, chain, "cannot be used: " + take_error());
  }
  const Key& holder = settings.given(kPrivateKeyKey) ? kPrivateKeyKey : kCertificateKey;
  use_key(context.get(), settings.text(holder), holder.name);
  return context;
}

std::string server_tls_content(const Settings& settings) {
  if (!settings.given(kCertificateKey)) return "";
  std::string content;
  for (const Key& key : {kCertificateKey, kPrivateKeyKey}) {
    if (settings.given(key)) content += read_pem(settings.text(key), key.name);
  }
  return content;
}

std::string peer_authorities(const Settings& settings) {
  std::string file = settings.text(kAuthoritiesKey);
  if (settings.given(kAuthoritiesKey)) check_authorities(file, std::string(kAuthoritiesKey.name));
  return file;
}

void check_authorities(const std::string& file, const std::string& origin) {
  require_certificate(file, origin);
  const std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> store(X509_STORE_new(), X509_STORE_free);
  if (!store || X509_STORE_load_file(store.get(), file.c_str()) != 1) {
    refuse(origin, file, "cannot be used: " + take_error());
  }
}

Validity validity_of(const TlsContext& context) {
  return validity_of(SSL_CTX_get0_certificate(context.get()));
}

bool out_of_date(const TlsContext& context) {
  const Validity validity = validity_of(context);
  const std::int64_t now = system_clock().epoch_ms();
  return now > validity.until_ms || now < validity.from_ms;
}

}  // namespace weir
