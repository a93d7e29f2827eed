#include "connectors/kafka/connect/port_probe.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "connectors/kafka/protocol/messages.h"

namespace weir::kafka::connect {
namespace {

constexpr timeval kProbeTimeout{.tv_sec = 5, .tv_usec = 0};
constexpr std::int32_t kProbeId = 0x77656972;

template <typename Type, auto Free>
using Owned = std::unique_ptr<Type, decltype([](Type* object) { Free(object); })>;

struct AddressList {
  AddressList(const std::string& host, std::int32_t port, int family, int flags) {
    addrinfo hints{};
    hints.ai_flags = flags | AI_NUMERICSERV;
    hints.ai_family = family;
    hints.ai_socktype = SOCK_STREAM;
    error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first);
  }
  AddressList(const AddressList&) = delete;
  AddressList& operator=(const AddressList&) = delete;
  ~AddressList() {
    if (error == 0) freeaddrinfo(first);
  }

  addrinfo* first = nullptr;
  int error = 0;
};

// A connection on which no call blocks for longer than kProbeTimeout.
struct ProbeSocket {
  ProbeSocket(const std::string& address, std::int32_t port) {
    const AddressList list(address, port, AF_UNSPEC, AI_NUMERICHOST);
    if (list.error != 0) return;
    descriptor = socket(list.first->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      setsockopt(descriptor, SOL_SOCKET, option, &kProbeTimeout, sizeof kProbeTimeout);
    }
    error = ::connect(descriptor, list.first->ai_addr, list.first->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) error = ETIMEDOUT;
  }
  ProbeSocket(const ProbeSocket&) = delete;
  ProbeSocket& operator=(const ProbeSocket&) = delete;
  ~ProbeSocket() {
    if (descriptor >= 0) close(descriptor);
  }

  int descriptor = -1;
  int error = EADDRNOTAVAIL;
};

// `send` and `receive` are as write(2) and read(2).
Answer greet(const auto& send, const auto& receive) {
  const wire::Api api = wire::api_versions().api;
  const std::string request = wire::Writer(api, api.oldest, kProbeId, "weir").finish();
  send(request.data(), request.size());
  std::array<char, 8> start{};  // A reply's size and correlation id.
  for (std::size_t count = 0; count < start.size();) {
    errno = 0;
    const auto more = receive(start.data() + count, start.size() - count);
    if (more <= 0 && count > 0) return Answer::kOther;
    if (more <= 0) return errno == EAGAIN ? Answer::kSilent : Answer::kClosed;
    count += static_cast<std::size_t>(more);
  }
  wire::Reader in({start.data(), start.size()});
  in.int32();
  return in.int32() == kProbeId ? Answer::kKafka : Answer::kOther;
}

void describe_certificate(X509* certificate, PortFacts& facts) {
  std::array<char, 256> text{};
  X509_NAME_oneline(X509_get_issuer_name(certificate), text.data(), text.size());
  facts.issuer = text.data();
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int at = 0; at < sk_GENERAL_NAME_num(names.get()); ++at) {
    int type = 0;
    const void* value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), at), &type);
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const unsigned char* bytes = ASN1_STRING_get0_data(static_cast<const ASN1_STRING*>(value));
    const int size = ASN1_STRING_length(static_cast<const ASN1_STRING*>(value));
    if (type == GEN_DNS) {
      facts.names.emplace_back(bytes, bytes + size);
    } else if (size == sizeof(in_addr) || size == sizeof(in6_addr)) {
      facts.names.emplace_back(
          inet_ntop(size == sizeof(in_addr) ? AF_INET : AF_INET6, bytes, text.data(), text.size()));
    }
  }
}

// It checks no certificate, since it only asks what is there.
void probe_tls(const ProbeSocket& socket, const std::string& server_name, PortFacts& facts) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  const Owned<SSL, SSL_free> session(context ? SSL_new(context.get()) : nullptr);
  if (!session) throw std::bad_alloc();
  SSL* tls = session.get();
  SSL_set_fd(tls, socket.descriptor);
  if (!server_name.empty()) SSL_set_tlsext_host_name(tls, server_name.c_str());
  const auto note_request = [](SSL*, void* asked) {
    *static_cast<bool*>(asked) = true;
    return 1;
  };
  SSL_set_cert_cb(tls, note_request, &facts.asks_for_certificate);
  const bool agreed = SSL_connect(tls) == 1;
  const bool alerted = ERR_GET_REASON(ERR_peek_error()) > SSL_AD_REASON_OFFSET &&
                       ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL;
  facts.speaks_tls = agreed || alerted || facts.asks_for_certificate;
  if (X509* certificate = SSL_get0_peer_certificate(tls)) describe_certificate(certificate, facts);
  if (agreed) {
    facts.within_tls = greet(
        [&](const char* bytes, std::size_t size) { SSL_write(tls, bytes, static_cast<int>(size)); },
        [&](char* room, std::size_t size) { return SSL_read(tls, room, static_cast<int>(size)); });
  }
  ERR_clear_error();
}

}  // namespace

Lookup look_up(const std::string& host, std::string_view family) {
  const AddressList list(host, 0,
                         family == "v4"   ? AF_INET
                         : family == "v6" ? AF_INET6
                                          : AF_UNSPEC,
                         0);
  if (list.error != 0) return {.error = gai_strerror(list.error)};
  Lookup found;
  for (const addrinfo* each = list.first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    if (std::ranges::count(found.addresses, text.data()) == 0)
      found.addresses.emplace_back(text.data());
  }
  return found;
}

PortFacts probe_port(const BrokerAddress& broker, const std::vector<std::string>& addresses) {
  PortFacts facts;
  for (const std::string& address : addresses) {
    const ProbeSocket plain(address, broker.port);
    facts.tcp_error = plain.error;
    if (plain.error != 0) continue;
    facts.plain =
        greet([&](const char* bytes,
                  std::size_t size) { send(plain.descriptor, bytes, size, MSG_NOSIGNAL); },
              [&](char* room, std::size_t size) { return recv(plain.descriptor, room, size, 0); });
    if (facts.plain == Answer::kKafka) break;
    shutdown(plain.descriptor, SHUT_RDWR);  // A server may take one connection at a time.
    const ProbeSocket secured(address, broker.port);
    if (secured.error == 0) probe_tls(secured, address == broker.host ? "" : broker.host, facts);
    break;
  }
  return facts;
}

}  // namespace weir::kafka::connect
