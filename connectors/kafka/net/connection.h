#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "connectors/kafka/net/network.h"
#include "connectors/kafka/net/sasl.h"
#include "connectors/kafka/net/tls.h"
#include "connectors/kafka/protocol/messages.h"
#include "connectors/kafka/rdkafka/client.h"

// For network.cpp alone, because Asio is slow to compile.
namespace weir::kafka::wire {

namespace asio = boost::asio;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using std::chrono::steady_clock;
using namespace std::chrono_literals;

// Whatever answers at an address must look like Kafka before it may fill memory.
inline constexpr std::size_t kMaxGreetingBytes = std::size_t{1} << 20;
inline constexpr std::size_t kReadStepBytes = std::size_t{4} << 20;
// Load balancers drop a quiet connection without a word, commonly after four minutes or more.
inline constexpr Millis kMaxIdle = 3min;

// Asio's own rule moves 64 KiB in a system call.
inline constexpr auto kAllAtOnce = [](const boost::system::error_code& error, std::size_t) {
  return error ? 0 : kReadStepBytes;
};

// getaddrinfo cannot be interrupted, so it runs on a thread that nobody has to wait for.
inline std::future<std::vector<tcp::endpoint>> look_up(const BrokerAddress& address) {
  std::packaged_task<std::vector<tcp::endpoint>()> task([address] {
    asio::io_context unused;
    const auto found = tcp::resolver(unused).resolve(address.host, std::to_string(address.port),
                                                     tcp::resolver::numeric_service);
    return std::vector<tcp::endpoint>(found.begin(), found.end());
  });
  auto endpoints = task.get_future();
  std::thread(std::move(task)).detach();
  return endpoints;
}

// One request at a time, to one broker. Well before its login expires it connects and logs in anew.
class Connection {
 public:
  Connection(asio::io_context& io, const Cluster& cluster, asio::ssl::context* tls,
             BrokerAddress address)
      : cluster_(cluster), tls_context_(tls), address_(std::move(address)), socket_(io) {}

  [[nodiscard]] const BrokerAddress& address() const { return address_; }
  [[nodiscard]] bool reusable() const {
    const auto now = steady_clock::now();
    return stage_ >= Stage::kLoggedIn && !abandoned_ && now < session_end_ && now < idle_end_;
  }

  // Ends whatever it is waiting for.
  void abandon() {
    abandoned_ = true;
    boost::system::error_code ignored;
    socket_.close(ignored);
  }

  // With no request it only makes the connection ready.
  awaitable<Reply> run(const Request* request) {
    for (bool kept = reusable();; kept = false) {
      try {
        if (!kept) co_await open();
        if (!request) co_return Reply();
        Reply reply = co_await round_trip(*request);
        stage_ = Stage::kInUse;
        co_return reply;
      } catch (const boost::system::system_error& error) {
        // A broker closes kept connections when it restarts; that says nothing of its state now.
        if (!kept || abandoned_) fail(error.code());
      }
    }
  }

 private:
  enum class Stage { kConnecting, kSecuring, kGreeting, kLoggedIn, kInUse };

  awaitable<void> open() {
    stage_ = Stage::kConnecting;
    tls_.reset();
    correlation_id_ = 0;
    session_end_ = Deadline::max();
    std::vector<tcp::endpoint> endpoints = co_await resolve();
    const std::string family = cluster_.setting("broker.address.family");
    std::erase_if(endpoints, [&](const tcp::endpoint& each) {
      return family == (each.address().is_v4() ? "v6" : "v4");
    });
    co_await asio::async_connect(socket_, endpoints, use_awaitable);
    tune_socket();
    if (tls_context_) {
      stage_ = Stage::kSecuring;
      tls_.emplace(socket_, *tls_context_);
      expect_host(tls_->native_handle(), cluster_, address_.host);
      co_await tls_->async_handshake(asio::ssl::stream_base::client, use_awaitable);
    }
    stage_ = Stage::kGreeting;
    const Request request = api_versions();
    versions_ = {{request.api.key, {request.api.oldest, request.api.newest}}};
    const Reply reply = co_await round_trip(request);
    auto offered = reply.read(read_api_versions);
    if (!offered.status.ok()) refuse(offered.status.text() + ". weir needs Kafka 2.8 or later");
    versions_ = std::move(offered.value);
    if (cluster_.uses_sasl()) co_await log_in();
    stage_ = Stage::kLoggedIn;
  }

  void tune_socket() {
    socket_.set_option(tcp::no_delay(flag_setting(cluster_, "socket.nagle.disable", true)));
    socket_.set_option(
        tcp::socket::keep_alive(flag_setting(cluster_, "socket.keepalive.enable", true)));
    if (const int bytes = number_setting(cluster_, {"socket.send.buffer.bytes"}, 0)) {
      socket_.set_option(tcp::socket::send_buffer_size(bytes));
    }
    if (const int bytes = number_setting(cluster_, {"socket.receive.buffer.bytes"}, 0)) {
      socket_.set_option(tcp::socket::receive_buffer_size(bytes));
    }
    const Millis idle{number_setting(cluster_, {"connections.max.idle.ms"}, 0)};
    max_idle_ = idle > 0ms ? std::min(idle, kMaxIdle) : kMaxIdle;
  }

  awaitable<std::vector<tcp::endpoint>> resolve() {
    boost::system::error_code is_name;
    const tcp::endpoint literal(asio::ip::make_address(address_.host, is_name),
                                static_cast<std::uint16_t>(address_.port));
    if (!is_name) co_return std::vector<tcp::endpoint>(1, literal);
    auto endpoints = look_up(address_);
    asio::steady_timer timer(socket_.get_executor());
    while (!abandoned_ && endpoints.wait_for(0s) != std::future_status::ready) {
      timer.expires_after(5ms);
      co_await timer.async_wait(use_awaitable);
    }
    if (abandoned_) throw boost::system::system_error(asio::error::operation_aborted);
    co_return endpoints.get();
  }

  awaitable<void> log_in() {
    const std::string mechanism = cluster_.setting("sasl.mechanism");
    const Request handshake = sasl_handshake(mechanism);
    Reply reply = co_await round_trip(handshake);
    const auto offered = reply.read(read_sasl_handshake);
    if (offered.status.code == Code::kUnsupportedMechanism) {
      refuse(fmt::format("it does not offer {}. Set sasl.mechanism to one of: {}", mechanism,
                         fmt::join(offered.value, ", ")));
    }
    if (!offered.status.ok()) {
      refuse("this listener takes no SASL login. Check the port and security.protocol");
    }
    SaslLogin login(mechanism, cluster_.setting("sasl.username"), cluster_.setting("sasl.password"),
                    random_nonce());
    for (std::optional<std::string> message = login.first_message(); message;) {
      const Request request = sasl_authenticate(*message);
      reply = co_await round_trip(request);
      message = reply.read([&](Reader& in) { return answer(login, read_sasl_authenticate(in)); });
    }
  }

  std::optional<std::string> answer(SaslLogin& login, const Result<SaslChallenge>& challenge) {
    if (!challenge.status.ok()) {
      refuse(fmt::format("the {} login failed: {}. Check the user name and the password",
                         cluster_.setting("sasl.mechanism"), challenge.status.text()));
    }
    if (const Millis lifetime = challenge.value.session_lifetime; lifetime > 0ms) {
      session_end_ = steady_clock::now() + std::min<Millis>(lifetime, 24h) * 3 / 4;
    }
    return login.answer(challenge.value.bytes);
  }

  awaitable<Reply> round_trip(const Request& request) {
    const auto version = agree_version(request.api, versions_);
    if (!version) {
      throw UnsupportedRequest(fmt::format(
          "Kafka at {} offers no version of the {} request that weir speaks. weir needs Apache "
          "Kafka 2.8 or later, or a broker that does what it does.",
          address_.text(), request.api.name));
    }
    const std::string client_id = cluster_.setting("client.id");
    correlation_id_ = correlation_id_ % 1'000'000'000 + 1;
    Writer out(request.api, *version, correlation_id_, client_id.empty() ? "weir" : client_id);
    request.write(out);
    const std::string bytes = std::move(out).finish();
    if (tls_) {
      co_await asio::async_write(*tls_, asio::buffer(bytes), use_awaitable);
    } else {
      co_await asio::async_write(socket_, asio::buffer(bytes), kAllAtOnce, use_awaitable);
    }
    const std::string prefix = co_await receive(4);
    std::string frame = co_await receive(frame_size(prefix));
    Reply reply(address_.text(), request.api, *version, std::move(frame));
    reply.read([&](const Reader& in) {
      if (in.correlation_id() != correlation_id_)
        throw MalformedReply("it answers another request");
    });
    idle_end_ = steady_clock::now() + max_idle_;
    co_return reply;
  }

  // Memory grows with the bytes that arrive, not with the number announced.
  awaitable<std::string> receive(std::size_t size) {
    std::string bytes;
    while (bytes.size() < size) {
      const std::size_t have = bytes.size();
      bytes.resize(std::min(size, have + kReadStepBytes));
      if (tls_) {
        co_await asio::async_read(*tls_, asio::buffer(bytes) + have, use_awaitable);
      } else {
        co_await asio::async_read(socket_, asio::buffer(bytes) + have, kAllAtOnce, use_awaitable);
      }
    }
    co_return bytes;
  }

  [[nodiscard]] std::size_t frame_size(std::string_view prefix) const {
    std::size_t size = 0;
    for (const char byte : prefix) size = size << 8 | static_cast<unsigned char>(byte);
    if (stage_ == Stage::kGreeting && prefix.starts_with("\x15\x03")) {
      refuse("this listener speaks TLS. Set security.protocol to SSL or SASL_SSL");
    }
    if (stage_ == Stage::kGreeting && size > kMaxGreetingBytes) {
      refuse("what answers there is not a Kafka broker. Check the port");
    }
    if (size > kMaxReplyBytes) {
      refuse(fmt::format("it announces a reply of {} bytes, above the limit of 1 GiB", size));
    }
    return size;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw std::runtime_error(fmt::format("cannot use Kafka at {}: {}.", address_.text(), cause));
  }

  [[noreturn]] void fail(const boost::system::error_code& error) {
    if (tls_ && stage_ == Stage::kSecuring) {
      const std::string fault = certificate_fault(tls_->native_handle());
      if (!fault.empty()) refuse(fault);
    }
    const bool closed = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
    const std::string cause = abandoned_ ? "no answer in time"
                              : closed   ? "it closed the connection"
                                         : error.message();
    throw RetriableError(
        fmt::format("cannot reach Kafka at {}: {}. {}.", address_.text(), cause, advice()));
  }

  // A broker that dislikes a client's security just hangs up; when it does so tells why.
  [[nodiscard]] std::string_view advice() const {
    if (!abandoned_ && stage_ == Stage::kSecuring) {
      return "Check that this listener speaks TLS, and whether it wants a client certificate";
    }
    if (!abandoned_ && stage_ == Stage::kGreeting) {
      return tls_ ? "If this listener wants a client certificate, set ssl.keystore.location to one "
                    "that it trusts"
                  : "If this listener speaks TLS, set security.protocol to SSL or SASL_SSL";
    }
    if (!abandoned_ && stage_ == Stage::kLoggedIn && !cluster_.uses_sasl()) {
      return "If this listener wants a login, set security.protocol to SASL_SSL or SASL_PLAINTEXT";
    }
    if (std::ranges::count(cluster_.brokers, address_.text()) == 0) {
      return "The cluster gave that address. Check that the broker is running, and that its "
             "advertised.listeners can be reached from here";
    }
    return "Check the address, and that the broker is running";
  }

  const Cluster& cluster_;
  asio::ssl::context* tls_context_;
  BrokerAddress address_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  Stage stage_ = Stage::kConnecting;
  bool abandoned_ = false;
  Versions versions_;
  std::int32_t correlation_id_ = 0;
  Deadline session_end_;
  Deadline idle_end_;
  Millis max_idle_ = kMaxIdle;
};

}  // namespace weir::kafka::wire
