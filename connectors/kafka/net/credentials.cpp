#include "connectors/kafka/net/credentials.h"

#include "connectors/kafka/net/tls.h"

namespace weir::kafka::wire {

Credentials::Credentials(const Cluster& cluster)
    : mechanism_(cluster.uses_sasl() ? cluster.setting("sasl.mechanism") : ""),
      user_(cluster.setting("sasl.username")),
      password_(cluster.setting("sasl.password")) {
  if (!cluster.uses_tls()) return;
  tls_.reset(SSL_CTX_new(TLS_client_method()));
  if (!tls_) throw std::bad_alloc();
  configure_tls(tls_.get(), cluster);
}

SaslLogin Credentials::begin_login() const {
  return {mechanism_, user_, password_, random_nonce()};
}

}  // namespace weir::kafka::wire
