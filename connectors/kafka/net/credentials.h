#pragma once

#include <openssl/ssl.h>

#include <memory>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/net/sasl.h"

namespace weir::kafka::wire {

// What weir proves itself with to one cluster, and whom it trusts there. All connections of a
// ClusterClient share one. Safe from any thread.
class Credentials {
 public:
  // Throws InputError that names the setting.
  explicit Credentials(const Cluster& cluster);

  [[nodiscard]] SSL_CTX* tls() const { return tls_.get(); }                  // Null without TLS.
  [[nodiscard]] const std::string& mechanism() const { return mechanism_; }  // Empty without SASL.
  [[nodiscard]] SaslLogin begin_login() const;

 private:
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls_{nullptr, SSL_CTX_free};
  std::string mechanism_;
  std::string user_;
  std::string password_;
};

}  // namespace weir::kafka::wire
