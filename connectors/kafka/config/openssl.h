#pragma once

#include <openssl/bio.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weir::kafka::openssl {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const noexcept { Free(object); }
};
template <typename Object, auto Free>
using Owned = std::unique_ptr<Object, FreeWith<Free>>;

using Bio = Owned<BIO, BIO_free>;
using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;

// Reads from `bytes`, which must outlive it.
[[nodiscard]] Bio memory_bio(std::string_view bytes);

// Every certificate of a PEM text, in order; none if one of them is damaged.
[[nodiscard]] std::vector<Certificate> read_certificates(std::string_view pem);

// Null if there is none, or if the password is wrong. It never asks on the terminal.
[[nodiscard]] PrivateKey read_private_key(std::string_view pem, const std::string& password);

[[nodiscard]] std::string to_pem(const std::vector<Certificate>& certificates);
[[nodiscard]] std::string to_pem(const PrivateKey& key);  // Not encrypted.

// The reason for this thread's last failure, which is then forgotten.
[[nodiscard]] std::string take_error();

}  // namespace weir::kafka::openssl
