#pragma once

#include <openssl/ssl.h>

#include <atomic>
#include <memory>

#include "connectors/kafka/config/security_source.h"
#include "connectors/kafka/login/login.h"
#include "framework/api/mutex.h"

namespace weir::kafka::wire {

// What weir proves itself with to one cluster, and whom it trusts there, at one time.
struct Secrets {
  // It shares the login of `other` if that is the same. Throws InputError that names the setting.
  Secrets(Cluster settings, const Secrets* other);

  const Cluster cluster;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls{nullptr, SSL_CTX_free};  // Or null.
  std::shared_ptr<Login> login;  // Null without SASL.
  std::optional<Validity> certificate;
  std::optional<Validity> authority;  // Of the last one to expire.
};

// A cluster's Secrets, which follow their files. All clients with the same brokers and security
// settings share one, and so one token. Safe from any thread.
class Credentials final : public ChangingSecrets {
 public:
  // Throws InputError that names the setting.
  [[nodiscard]] static std::shared_ptr<Credentials> shared(const Cluster& cluster);

  explicit Credentials(const Cluster& cluster);

  // A password or certificate may reach its file before the broker knows it. So until a broker has
  // accepted the newest, there is the former identity to fall back on. Both have the newest trust.
  struct Choice {
    std::shared_ptr<const Secrets> newest;
    std::shared_ptr<const Secrets> former;
  };
  [[nodiscard]] Choice choice() const;

  // Rises with each new identity, for which connections are replaced.
  [[nodiscard]] std::uint64_t identity_number() const { return identity_number_; }

  void note_accepted(const Secrets& newest);
  void note_fallback(const Secrets& newest, std::string_view cause);

  void reload() override;
  [[nodiscard]] std::vector<SecretStatus> status() const override;

 private:
  void reload_if_changed(const SecuritySource& source);
  void adopt(Properties settings);

  const std::optional<SecuritySource> source_;

  // What the Secrets were made of. Only reload() uses these.
  Properties given_;
  Properties files_;

  std::atomic<std::uint64_t> identity_number_ = 0;
  mutable Mutex mutex_;
  Choice choice_ GUARDED_BY(mutex_);
  bool refused_ GUARDED_BY(mutex_) = false;  // The newest.
  std::string reload_failure_ GUARDED_BY(mutex_);
};

}  // namespace weir::kafka::wire
