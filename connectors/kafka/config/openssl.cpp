#include "connectors/kafka/config/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <limits>

namespace weir::kafka::openssl {
namespace {

std::string written(const Bio& bio) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, data + size};
}

// With no callback, OpenSSL takes the callback's argument for the password.
void* as_password(const char* text) { return const_cast<char*>(text); }

}  // namespace

Bio memory_bio(std::string_view bytes) {
  const auto size = std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max());
  return Bio{BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(size))};
}

std::vector<Certificate> read_certificates(std::string_view pem) {
  const Bio bio = memory_bio(pem);
  std::vector<Certificate> certificates;
  while (Certificate next{PEM_read_bio_X509_AUX(bio.get(), nullptr, nullptr, as_password(""))}) {
    certificates.push_back(std::move(next));
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) certificates.clear();
  ERR_clear_error();
  return certificates;
}

PrivateKey read_private_key(std::string_view pem, const std::string& password) {
  PrivateKey key{PEM_read_bio_PrivateKey(memory_bio(pem).get(), nullptr, nullptr,
                                         as_password(password.c_str()))};
  ERR_clear_error();
  return key;
}

std::string to_pem(const std::vector<Certificate>& certificates) {
  const Bio bio{BIO_new(BIO_s_mem())};
  for (const Certificate& each : certificates) PEM_write_bio_X509(bio.get(), each.get());
  return written(bio);
}

std::string to_pem(const PrivateKey& key) {
  const Bio bio{BIO_new(BIO_s_mem())};
  PEM_write_bio_PrivateKey(bio.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return written(bio);
}

std::string take_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason ? reason : "no reason given";
}

}  // namespace weir::kafka::openssl
