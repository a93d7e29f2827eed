#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct x509_st;

namespace weir {

// When a certificate, token or ticket is valid, in milliseconds since the epoch.
struct Validity {
  std::int64_t from_ms = 0;
  std::int64_t until_ms = 0;
};

[[nodiscard]] Validity validity_of(const x509_st* certificate);

struct SecretStatus {
  std::string kind;     // "token", "client_certificate"
  std::string cluster;  // Its brokers; empty for the host's own.
  std::optional<Validity> validity;
  bool failing = false;  // The last attempt to renew or reload it failed.
};

// Holds secrets that come from files or expire. Safe from any thread.
class ChangingSecrets {
 public:
  virtual ~ChangingSecrets() = default;

  // Takes over what has changed in the files, if it can be used. It must not throw.
  virtual void reload() = 0;

  [[nodiscard]] virtual std::vector<SecretStatus> status() const = 0;
};

// While they last, one thread of the process has them reload every two seconds.
void watch_secrets(const std::shared_ptr<ChangingSecrets>& secrets);

// Of all that are watched. Of several with one kind and cluster, the worst counts.
[[nodiscard]] std::vector<SecretStatus> secret_statuses();

}  // namespace weir
