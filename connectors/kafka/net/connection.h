#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "connectors/kafka/net/credentials.h"
#include "connectors/kafka/net/network.h"
#include "connectors/kafka/net/socket.h"
#include "connectors/kafka/net/tls.h"
#include "connectors/kafka/net/workers.h"
#include "connectors/kafka/protocol/messages.h"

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
inline constexpr std::size_t kReadStepBytes = std::size_t{64} << 20;  // Above any usual fetch.
inline constexpr std::size_t kReadAheadBytes = 4 << 10;
inline constexpr std::size_t kMostAwaitedBytes = 512 << 10;
inline constexpr std::size_t kTlsReadAheadBytes = 64 << 10;  // Above what Asio and OpenSSL keep.
inline constexpr std::size_t kSharedWriteBytes = 256 << 10;  // No further request joins a write.
// Load balancers drop a quiet connection without a word, commonly after four minutes or more.
inline constexpr Millis kMaxIdle = 3min;
// A connection that has fallen back on the former identity then tries the new one again.
inline constexpr Millis kFormerIdentityTime = 1min;

// Asio's own rule moves 64 KiB in a system call.
inline constexpr auto kAllAtOnce = [](const boost::system::error_code& error, std::size_t) {
  return error ? 0 : kReadStepBytes;
};

// What all connections to one cluster share.
struct ConnectionSettings {
  explicit ConnectionSettings(Cluster settings) : cluster(std::move(settings)) {}

  const Cluster cluster;
  const std::shared_ptr<Credentials> credentials = Credentials::shared(cluster);
  const std::string client_id = cluster.setting("client.id");
  const Millis setup_timeout{
      number_setting(cluster, {"socket.connection.setup.timeout.ms"}, 10'000)};
};

// A connection to one broker. Well before its login expires it connects and logs in anew. While it
// is in use, only its own I/O thread calls it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // What the reply to a request must match.
  struct Written {
    Api api{};
    std::int16_t version = 0;
    std::int32_t correlation_id = 0;
  };

  Connection(asio::io_context& io, std::shared_ptr<ConnectionSettings> settings,
             BrokerAddress address)
      : settings_(std::move(settings)), address_(std::move(address)), io_(io) {}

  [[nodiscard]] auto executor() { return socket_.get_executor(); }
  [[nodiscard]] bool is_own_thread() const { return io_.get_executor().running_in_this_thread(); }
  [[nodiscard]] bool abandoned() const { return abandoned_; }  // At a deadline.
  [[nodiscard]] bool reusable() const {
    const auto now = steady_clock::now();
    return stage_ >= Stage::kLoggedIn && !abandoned_ && now < session_end_ && now < idle_end_ &&
           identity_number_ == credentials_.identity_number();
  }

  // Of an idle one. One that has only just opened passes, so that its first call meets the cause.
  [[nodiscard]] bool closed_by_broker() {
    return (stage_ == Stage::kInUse || steady_clock::now() - opened_at_ > 100ms) &&
           !(ahead_.empty() && socket_.is_quiet());
  }

  // With no call it only makes the connection ready.
  awaitable<Reply> run(const Call* call, Instant deadline) {
    abandon_at(deadline);
    for (bool kept = reusable();; kept = false) {
      try {
        if (!kept) co_await open();
        if (!call) co_return Reply();
        if (call->withdrawn())
          co_return Reply(std::make_exception_ptr(RetriableError("withdrawn")));
        Reply reply = co_await round_trip(call->request, call->client_id);
        stage_ = Stage::kInUse;
        co_return reply;
      } catch (const boost::system::system_error& error) {
        // A broker closes kept connections when it restarts; that says nothing of its state now.
        if (!kept || abandoned_) fail(error.code());
      }
    }
  }

  // After each run(), however it ended.
  void finish() {
    ++runs_;
    timer_.cancel();
  }

  // The parts of a call in a pipeline. One write and one read may run at a time, neither is tried
  // again, and the caller keeps the deadline. It writes the first call, and with it those that
  // follow while they are small.
  awaitable<std::vector<Written>> write_calls(std::vector<const Call*> calls) {
    try {
      std::vector<Frame> frames;
      std::vector<Written> written;
      std::size_t bytes = 0;
      for (auto call = calls.begin(); call != calls.end() && bytes < kSharedWriteBytes; ++call) {
        written.push_back(encode((*call)->request, (*call)->client_id, frames));
        bytes += frames.back().size();
      }
      co_await write(frames);
      co_return written;
    } catch (const boost::system::system_error& error) {
      fail(error.code());
    }
  }

  awaitable<Reply> read_reply(Written written) {
    try {
      Reply reply = co_await read(written);
      stage_ = Stage::kInUse;
      co_return reply;
    } catch (const boost::system::system_error& error) {
      fail(error.code());
    }
  }

  // The next reply need not be noticed before this many bytes have come.
  void await_replies(std::size_t bytes) {
    awaited_replies_ = bytes;
    if (between_replies_) await(bytes);
  }

  void guard_writes(std::function<bool()> may_write) { socket_.may_write = std::move(may_write); }
  void reset() { socket_.reset(); }

  // At such a deadline. Returns what the calls fail with.
  [[nodiscard]] std::exception_ptr abandon() {
    abandoned_ = true;
    return std::make_exception_ptr(timed_out(cluster_, address_));
  }

  // What a call fails with if no connection was ready for it in time.
  [[nodiscard]] static RetriableError timed_out(const Cluster& cluster,
                                                const BrokerAddress& address) {
    return RetriableError(fmt::format("cannot reach Kafka at {}: no answer in time. {}.",
                                      address.text(), address_advice(cluster, address)));
  }

 private:
  enum class Stage { kConnecting, kSecuring, kGreeting, kLoggedIn, kInUse };

  struct WorkerWait {
    asio::steady_timer done;  // Cancelled when the job has ended.
    std::exception_ptr failure{};
  };

  void abandon_at(Instant deadline) {
    timer_.expires_at(deadline);
    timer_.async_wait([self = shared_from_this(), run = runs_](boost::system::error_code error) {
      if (error || run != self->runs_) return;
      self->abandoned_ = true;
      self->socket_.close(error);
      if (const auto wait = self->worker_wait_.lock()) wait->done.cancel();
      // Again and again, because Asio opens a socket anew to try a host's next address.
      self->abandon_at(steady_clock::now() + 1ms);
    });
  }

  awaitable<void> open() {
    identity_number_ = credentials_.identity_number();
    const Credentials::Choice choice = credentials_.choice();
    std::exception_ptr failure;
    std::string cause;
    for (const Secrets* secrets = choice.newest.get();; secrets = choice.former.get()) {
      try {
        try {
          co_await open_with(*secrets);
        } catch (const boost::system::system_error& error) {
          fail(error.code());
        }
        if (failure) {
          credentials_.note_fallback(*choice.newest, cause);
          session_end_ = std::min(session_end_, steady_clock::now() + kFormerIdentityTime);
        } else {
          credentials_.note_accepted(*choice.newest);
        }
        co_return;
      } catch (const std::runtime_error& error) {
        if (failure) break;
        if (!choice.former || stage_ == Stage::kConnecting || abandoned_) throw;
        failure = std::current_exception();
        cause = error.what();
      }
    }
    std::rethrow_exception(failure);
  }

  awaitable<void> open_with(const Secrets& secrets) {
    stage_ = Stage::kConnecting;
    tls_.reset();
    ahead_ = {};
    awaited_replies_ = 0;
    between_replies_ = false;
    low_water_mark_ = 1;
    correlation_id_ = 0;
    session_end_ = Instant::max();
    std::vector<tcp::endpoint> endpoints = co_await resolve();
    const std::string family = cluster_.setting("broker.address.family");
    std::erase_if(endpoints, [&](const tcp::endpoint& each) {
      return family == (each.address().is_v4() ? "v6" : "v4");
    });
    co_await asio::async_connect(socket_, endpoints, use_awaitable);
    tune_socket();
    if (secrets.tls) {
      stage_ = Stage::kSecuring;
      SSL* const session = SSL_new(secrets.tls.get());
      if (session == nullptr) throw std::bad_alloc();
      tls_.emplace(socket_, session);
      expect_host(session, secrets.cluster, address_.host);
      co_await tls_->async_handshake(asio::ssl::stream_base::client, use_awaitable);
    }
    stage_ = Stage::kGreeting;
    const Request request = api_versions();
    versions_ = {{request.api.key, {request.api.oldest, request.api.newest}}};
    const Reply reply = co_await round_trip(request);
    auto offered = reply.read(read_api_versions);
    if (!offered.status.ok()) refuse(offered.status.text() + ". weir needs Kafka 2.8 or later");
    versions_ = std::move(offered.value);
    if (secrets.login) co_await log_in(secrets);
    stage_ = Stage::kLoggedIn;
    opened_at_ = steady_clock::now();
  }

  void tune_socket() {
    socket_.non_blocking(true);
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
    // Asio's async_resolve has one thread for all names, so a dead name server of one cluster would
    // hold up the others.
    const auto endpoints = std::make_shared<std::vector<tcp::endpoint>>();
    const std::shared_ptr<WorkerWait> wait =
        start_job("names of ", [endpoints, to = address_, io = executor()] {
          const auto found = tcp::resolver(io).resolve(to.host, std::to_string(to.port),
                                                       tcp::resolver::numeric_service);
          endpoints->assign(found.begin(), found.end());
        });
    co_await await_job(*wait);
    co_return *endpoints;
  }

  // The job runs on a worker, and may outlast the wait.
  std::shared_ptr<WorkerWait> start_job(const std::string& queue, std::function<void()> job) {
    const auto wait =
        std::make_shared<WorkerWait>(WorkerWait{asio::steady_timer(executor(), Instant::max())});
    worker_wait_ = wait;
    run_on_worker(queue + cluster_.address(),
                  [weak = worker_wait_, job = std::move(job), io = executor()] {
                    if (weak.expired()) return;
                    std::exception_ptr failure;
                    try {
                      job();
                    } catch (const std::exception&) {
                      failure = std::current_exception();
                    }
                    asio::post(io, [weak, failure = std::move(failure)] {
                      const auto waiting = weak.lock();
                      if (!waiting) return;
                      waiting->failure = failure;
                      waiting->done.cancel();
                    });
                  });
    return wait;
  }

  awaitable<void> await_job(WorkerWait& wait) const {
    boost::system::error_code cancelled;
    co_await wait.done.async_wait(asio::redirect_error(use_awaitable, cancelled));
    if (abandoned_) throw boost::system::system_error(asio::error::operation_aborted);
    if (wait.failure) std::rethrow_exception(wait.failure);
  }

  // It leaves half the time for the broker, and for the former login.
  awaitable<std::unique_ptr<LoginExchange>> begin_login(std::shared_ptr<Login> login,
                                                        std::string mechanism) {
    const Instant deadline = steady_clock::now() + settings_->setup_timeout / 2;
    if (login->issuer().empty()) co_return login->begin(address_.host, deadline);
    const auto exchange = std::make_shared<std::unique_ptr<LoginExchange>>();
    const std::shared_ptr<WorkerWait> wait =
        start_job("logins to ", [exchange, login, host = login_host(mechanism), deadline] {
          *exchange = login->begin(host, deadline);
        });
    try {
      co_await await_job(*wait);
    } catch (const boost::system::system_error&) {
      throw RetriableError(cannot_log_in(login->issuer() + " does not answer"));
    } catch (const RetriableError& error) {
      throw RetriableError(cannot_log_in(error.what()));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(cannot_log_in(error.what()));
    }
    co_return std::move(*exchange);
  }

  // With this setting a bootstrap server is an alias, and Kerberos finds the broker by its address.
  [[nodiscard]] std::string login_host(std::string_view mechanism) const {
    const bool alias =
        mechanism == "GSSAPI" && std::ranges::count(cluster_.brokers, address_.text()) > 0 &&
        cluster_.setting("client.dns.lookup") == "resolve_canonical_bootstrap_servers_only";
    return alias ? socket_.remote_endpoint().address().to_string() : address_.host;
  }

  [[nodiscard]] std::string cannot_log_in(std::string_view cause) const {
    return fmt::format("cannot log in to Kafka at {}: {}.", address_.text(), cause);
  }

  awaitable<void> log_in(const Secrets& secrets) {
    const std::string mechanism = secrets.cluster.setting("sasl.mechanism");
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
    const std::unique_ptr<LoginExchange> login = co_await begin_login(secrets.login, mechanism);
    for (std::optional<std::string> message = login->first_message(); message;) {
      const Request request = sasl_authenticate(*message);
      reply = co_await round_trip(request);
      try {
        message = reply.read(
            [&](Reader& in) { return answer(*login, mechanism, read_sasl_authenticate(in)); });
      } catch (const RetriableError& error) {
        throw RetriableError(cannot_log_in(error.what()));
      }
    }
  }

  std::optional<std::string> answer(LoginExchange& login, std::string_view mechanism,
                                    const Result<SaslChallenge>& challenge) {
    if (!challenge.status.ok()) {
      refuse(fmt::format("the {} login failed: {}", mechanism,
                         login.refused(challenge.status.text())));
    }
    if (const Millis lifetime = challenge.value.session_lifetime; lifetime > 0ms) {
      session_end_ = steady_clock::now() + std::min<Millis>(lifetime, 24h) * 3 / 4;
    }
    return login.answer(challenge.value.bytes);
  }

  awaitable<Reply> round_trip(const Request& request, std::string_view client_id = {}) {
    std::vector<Frame> frames;
    const Written written = encode(request, client_id, frames);
    co_await write(frames);
    co_return co_await read(written);
  }

  Written encode(const Request& request, std::string_view client_id, std::vector<Frame>& frames) {
    const auto version = agree_version(request.api, versions_);
    if (!version) {
      throw UnsupportedRequest(fmt::format(
          "Kafka at {} offers no version of the {} request that weir speaks. `weir connect` "
          "lists what works there.",
          address_.text(), request.api.name));
    }
    if (client_id.empty()) client_id = settings_->client_id;
    correlation_id_ = correlation_id_ % 1'000'000'000 + 1;
    Writer out(request.api, *version, correlation_id_, client_id.empty() ? "weir" : client_id);
    request.write(out);
    frames.push_back(std::move(out).finish_in_pieces());
    return {request.api, *version, correlation_id_};
  }

  awaitable<void> write(const std::vector<Frame>& frames) {
    std::vector<asio::const_buffer> pieces;
    for (const Frame& frame : frames) {
      for (const std::string_view piece : frame.pieces()) pieces.push_back(asio::buffer(piece));
    }
    if (tls_) {
      co_await asio::async_write(*tls_, pieces, use_awaitable);
    } else {
      co_await asio::async_write(socket_, pieces, kAllAtOnce, use_awaitable);
    }
  }

  awaitable<Reply> read(Written written) {
    if (ahead_.empty()) {
      between_replies_ = true;
      await(awaited_replies_);
      co_await read_ahead();
      between_replies_ = false;
    }
    const Buffer prefix = co_await receive(4);
    Buffer frame = co_await receive(frame_size(prefix.view()));
    Reply reply(address_.text(), written.api, written.version, std::move(frame));
    reply.read([&](const Reader& in) {
      if (in.correlation_id() != written.correlation_id)
        throw MalformedReply("it answers another request");
    });
    idle_end_ = steady_clock::now() + max_idle_;
    co_return reply;
  }

  // Room is not cleared, so memory is taken as bytes arrive, whatever number was announced.
  awaitable<Buffer> receive(std::size_t size) {
    Buffer bytes;
    while (bytes.size() < size) {
      const std::size_t step = std::min(size - bytes.size(), kReadStepBytes);
      char* const room = bytes.room(step).data();
      for (std::size_t filled = 0; filled < step;) {
        const std::size_t missing = step - filled;
        if (!ahead_.empty()) {
          const std::size_t count = ahead_.copy(room + filled, missing);
          ahead_.remove_prefix(count);
          filled += count;
        } else if (missing < kReadAheadBytes) {
          await(1);
          co_await read_ahead();
        } else {
          await(missing - (tls_ ? std::min(missing, kTlsReadAheadBytes) : 0));
          filled += co_await read_some({room + filled, missing});
        }
      }
      bytes.grow(step);
    }
    co_return bytes;
  }

  // One system call brings a small reply with its length, and those behind it.
  awaitable<void> read_ahead() {
    const std::size_t count = co_await read_some(asio::buffer(ahead_room_));
    ahead_ = {ahead_room_.data(), count};
  }

  awaitable<std::size_t> read_some(asio::mutable_buffer room) {
    if (tls_) return tls_->async_read_some(room, use_awaitable);
    return socket_.async_read_some(room, use_awaitable);
  }

  // To wake the thread for each packet would cost more than to copy it.
  void await(std::size_t bytes) {
    bytes = std::clamp<std::size_t>(bytes, 1, kMostAwaitedBytes);
    if (std::exchange(low_water_mark_, bytes) != bytes) socket_.set_low_water_mark(bytes);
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
    return address_advice(cluster_, address_);
  }

  static std::string_view address_advice(const Cluster& cluster, const BrokerAddress& address) {
    if (std::ranges::count(cluster.brokers, address.text()) == 0) {
      return "The cluster gave that address. Check that the broker is running, and that its "
             "advertised.listeners can be reached from here";
    }
    return "Check the address, and that the broker is running";
  }

  const std::shared_ptr<ConnectionSettings> settings_;
  const Cluster& cluster_ = settings_->cluster;
  Credentials& credentials_ = *settings_->credentials;
  BrokerAddress address_;
  asio::io_context& io_;
  Socket socket_{io_};
  asio::steady_timer timer_{io_};
  std::uint64_t runs_ = 0;
  std::weak_ptr<WorkerWait> worker_wait_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  std::array<char, kReadAheadBytes> ahead_room_{};
  std::string_view ahead_;  // What has been read of that, and not yet taken.
  std::size_t awaited_replies_ = 0;
  bool between_replies_ = false;  // A read waits for the first byte of one.
  std::size_t low_water_mark_ = 1;
  Stage stage_ = Stage::kConnecting;
  bool abandoned_ = false;
  Versions versions_;
  std::int32_t correlation_id_ = 0;
  std::uint64_t identity_number_ = 0;
  Instant opened_at_;
  Instant session_end_;
  Instant idle_end_;
  Millis max_idle_ = kMaxIdle;
};

}  // namespace weir::kafka::wire
