#pragma once

#include <string>
#include <string_view>

#include "connectors/kafka/config/openssl.h"

namespace weir::kafka {

// What a store holds, as PEM; each part is empty if it has none.
struct KeyStore {
  std::string trusted;
  std::string key;    // Not encrypted. Of several, the first.
  std::string chain;  // The key's own certificate first.
};

struct StorePasswords {
  std::string store;  // With none, a JKS store's integrity goes unchecked, as in Java.
  std::string key;    // By default the store's.
};

enum class StoreUse { kTrust, kIdentity };

// Reads PEM, DER, PKCS12, JKS or JCEKS, told by content, since names and declared types mislead.
// Only kIdentity unlocks a key. Throws InputError with the cause and the fix; `name` is the store's
// in a suggested command.
[[nodiscard]] KeyStore read_key_store(std::string_view bytes, StoreUse use,
                                      const StorePasswords& passwords, std::string_view name);

// A private key alone: PEM, DER, or base64 with no PEM lines around it, as Kafka takes for signing.
// Null if there is none, or if the password is wrong.
[[nodiscard]] openssl::PrivateKey read_signing_key(std::string_view bytes,
                                                   const std::string& password);

}  // namespace weir::kafka
