#include "connectors/kafka/net/tls.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include "connectors/kafka/config/openssl.h"
#include "weir/errors.h"

namespace weir::kafka::wire {
namespace {

void require(long succeeded, const Cluster& cluster, std::string_view key) {
  if (succeeded == 1) return;
  throw InputError(fmt::format("OpenSSL cannot use {} of the client settings for {}: {}.", key,
                               cluster.address(), openssl::take_error()));
}

void trust(SSL_CTX* context, const Cluster& cluster) {
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  const auto authorities = openssl::read_certificates(cluster.setting("ssl.ca.pem"));
  for (const auto& authority : authorities) X509_STORE_add_cert(store, authority.get());
  // As in Java, whatever is in the store is trusted, whether it is a root or not.
  if (!authorities.empty()) X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  const std::string location = cluster.setting("ssl.ca.location");
  if (!location.empty() && location != "probe") {
    require(SSL_CTX_load_verify_dir(context, location.c_str()), cluster, "ssl.ca.location");
  } else if (authorities.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  }
  if (const std::string revoked = cluster.setting("ssl.crl.location"); !revoked.empty()) {
    require(X509_STORE_load_file(store, revoked.c_str()), cluster, "ssl.crl.location");
    X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK);
  }
}

void identify(SSL_CTX* context, const Cluster& cluster) {
  const auto key = openssl::read_private_key(cluster.setting("ssl.key.pem"), "");
  if (!key) return;
  const auto chain = openssl::read_certificates(cluster.setting("ssl.certificate.pem"));
  for (const auto& certificate : chain) {
    require(certificate == chain.front() ? SSL_CTX_use_certificate(context, certificate.get())
                                         : SSL_CTX_add1_chain_cert(context, certificate.get()),
            cluster, "the certificate");
  }
  require(SSL_CTX_use_PrivateKey(context, key.get()), cluster, "the private key");
}

bool is_ip_address(const std::string& host) {
  in6_addr ignored{};
  return inet_pton(AF_INET, host.c_str(), &ignored) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &ignored) == 1;
}

}  // namespace

void configure_tls(SSL_CTX* context, const Cluster& cluster) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  const bool verify = cluster.setting("enable.ssl.certificate.verification") != "false";
  SSL_CTX_set_verify(context, verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  if (const std::string list = cluster.setting("ssl.cipher.suites"); !list.empty()) {
    require(SSL_CTX_set_cipher_list(context, list.c_str()), cluster, "ssl.cipher.suites");
  }
  if (std::string list = cluster.setting("ssl.curves.list"); !list.empty()) {
    require(SSL_CTX_set1_curves_list(context, list.data()), cluster, "ssl.curves.list");
  }
  if (std::string list = cluster.setting("ssl.sigalgs.list"); !list.empty()) {
    require(SSL_CTX_set1_sigalgs_list(context, list.data()), cluster, "ssl.sigalgs.list");
  }
  trust(context, cluster);
  identify(context, cluster);
}

void expect_host(SSL* session, const Cluster& cluster, const std::string& host) {
  if (!is_ip_address(host)) SSL_set_tlsext_host_name(session, host.c_str());
  if (cluster.setting("ssl.endpoint.identification.algorithm") == "none") return;
  require(SSL_set1_host(session, host.c_str()), cluster, "the broker's name");
}

std::string certificate_fault(const SSL* session) {
  const long result = SSL_get_verify_result(session);
  if (result == X509_V_OK || SSL_get_verify_mode(session) == SSL_VERIFY_NONE) return "";
  std::string_view fix = "Set ssl.truststore.location to a store with the authority behind it";
  if (result == X509_V_ERR_HOSTNAME_MISMATCH || result == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    fix =
        "Connect by a name that the certificate lists, or turn the check off with an empty "
        "ssl.endpoint.identification.algorithm";
  } else if (result == X509_V_ERR_CERT_HAS_EXPIRED || result == X509_V_ERR_CERT_NOT_YET_VALID ||
             result == X509_V_ERR_CERT_REVOKED) {
    fix = "Renew it, or check this machine's clock";
  }
  return fmt::format("its certificate is not trusted ({}). {}",
                     X509_verify_cert_error_string(result), fix);
}

}  // namespace weir::kafka::wire
