#pragma once

#include <openssl/ssl.h>

#include <string>

#include "connectors/kafka/config/cluster.h"

// TLS from the translated client settings.
namespace weir::kafka::wire {

// Throws InputError that names the setting.
void configure_tls(SSL_CTX* context, const Cluster& cluster);

void expect_host(SSL* session, const Cluster& cluster, const std::string& host);

// Why the broker's certificate was rejected, and the fix; empty if it was not.
[[nodiscard]] std::string certificate_fault(const SSL* session);

}  // namespace weir::kafka::wire
