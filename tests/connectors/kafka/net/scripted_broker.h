#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <thread>

#include "connectors/kafka/net/network.h"

namespace weir::testing {

// A request that real brokers lack. Its body is any bytes, and so is its reply's.
inline constexpr kafka::wire::Api kEcho{"Produce", 0, 0, 0, 1};

// One connection, as the broker sees it.
class Peer {
 public:
  struct Request {
    std::int16_t key = 0;
    std::int32_t id = 0;
    std::string body;
  };

  explicit Peer(int socket) : socket_(socket) {}

  // Empty at the connection's end, also in the middle of a request.
  [[nodiscard]] std::optional<Request> read() const {
    const auto size = take(4);
    const auto frame = size ? take(kafka::wire::Reader(*size).int32()) : std::nullopt;
    if (!frame) return std::nullopt;
    kafka::wire::Reader in(*frame);
    Request request{.key = in.int16()};
    in.int16();
    request.id = in.int32();
    request.body = frame->substr(10 + in.string().size());
    return request;
  }

  void answer(const Request& request, std::string_view body) const {
    kafka::wire::Writer out;
    out.int32(static_cast<std::int32_t>(4 + body.size()));
    out.int32(request.id);
    out.raw(body);
    const std::string bytes = std::move(out).take();
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  void await_bytes() const {
    char byte = 0;
    recv(socket_, &byte, 1, MSG_PEEK);
  }

 private:
  [[nodiscard]] std::optional<std::string> take(std::size_t size) const {
    std::string bytes(size, '\0');
    for (std::size_t have = 0; have < size;) {
      const ssize_t count = recv(socket_, &bytes[have], size - have, 0);
      if (count <= 0) return std::nullopt;
      have += count;
    }
    return bytes;
  }

  int socket_;
};

// Greets each client, logs it in if logins have a lifetime, and then leaves it to `serve`, on a
// thread of its own. It hangs up when that returns.
class ScriptedBroker {
 public:
  using Serve = std::function<void(const Peer&)>;

  explicit ScriptedBroker(Serve serve, Millis login_lifetime = {})
      : serve_(std::move(serve)), login_lifetime_(login_lifetime) {
    sockaddr_in bound{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof bound;
    if (bind(listener_, reinterpret_cast<sockaddr*>(&bound), size) != 0) std::abort();
    getsockname(listener_, reinterpret_cast<sockaddr*>(&bound), &size);
    address = {"127.0.0.1", ntohs(bound.sin_port)};
    listen(listener_, SOMAXCONN);
    acceptor_ = std::thread([this] { accept_all(); });
  }

  ~ScriptedBroker() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    for (auto& [socket, thread] : peers_) {
      shutdown(socket, SHUT_RDWR);
      thread.join();
      close(socket);
    }
    close(listener_);
  }

  [[nodiscard]] kafka::Cluster cluster() const {
    if (login_lifetime_ == Millis{}) return {.brokers = {address.text()}};
    return {.brokers = {address.text()},
            .client = {{"security.protocol", "sasl_plaintext"},
                       {"sasl.mechanism", "PLAIN"},
                       {"sasl.username", "user"},
                       {"sasl.password", "password"}}};
  }

  kafka::BrokerAddress address;
  std::atomic<int> most_open = 1000;  // It hangs up on further ones at once.
  std::atomic<int> opened = 0;
  std::atomic<int> closed = 0;

 private:
  void accept_all() {
    for (int socket; (socket = accept(listener_, nullptr, nullptr)) >= 0;) {
      if (opened - closed >= most_open) {
        close(socket);
        continue;
      }
      ++opened;
      peers_.emplace_back(socket, [this, socket] {
        if (const Peer peer(socket); greet(peer)) serve_(peer);
        shutdown(socket, SHUT_RDWR);
        ++closed;
      });
    }
  }

  [[nodiscard]] bool greet(const Peer& peer) const {
    using namespace std::string_literals;
    kafka::wire::Writer lifetime;
    lifetime.int64(login_lifetime_.count());
    // The echo, SaslHandshake and SaslAuthenticate.
    std::vector replies{"\0\0\0\0\0\3\0\0\0\0\0\0\0\x11\0\1\0\1\0\x24\0\1\0\1\0\0\0\0"s};
    if (login_lifetime_ != Millis{}) {
      replies.push_back("\0\0\0\0\0\0"s);
      replies.push_back("\0\0\xff\xff\0\0\0\0"s + std::move(lifetime).take());
    }
    for (const std::string& reply : replies) {
      const auto request = peer.read();
      if (!request) return false;
      peer.answer(*request, reply);
    }
    return true;
  }

  const Serve serve_;
  const Millis login_lifetime_;
  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::thread acceptor_;
  std::list<std::pair<int, std::thread>> peers_;
};

}  // namespace weir::testing
