#include "diag/http_server.h"

#include <fmt/core.h>

#include <array>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include "diag/http_wire.h"
#include "diag/restli.h"
#include "framework/host/guard.h"
#include "weir/log.h"

namespace weir {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Error = boost::system::error_code;

constexpr std::size_t kMaxConnections = 1024;
constexpr std::size_t kWorkers = 16;
// Calls that need a worker. They cannot be closed to make room, so they get only a share. Those
// that wait for other hosts are counted apart, by RequestForwarder, so that neither kind shuts out
// the other.
constexpr std::size_t kMaxBlockingCalls = 256;
// Of requests and replies under way, over all connections.
constexpr std::size_t kMaxBufferedBytes = std::size_t{64} << 20;
// The most that one reply counts for, so that a few very large ones can be sent side by side.
constexpr std::size_t kMaxCountedReplyBytes = kMaxBufferedBytes / 8;
constexpr Millis kIdleTimeout{30'000};  // For a request to arrive, or a reply to be taken.
constexpr Millis kLinger{5'000};
constexpr Millis kAcceptPause{100};
constexpr char kTlsHandshake = 0x16;

class Connection;

// What connections share. Only the server's thread uses it.
struct ServerState {
  const Router& router;
  const Access access;
  std::list<Connection*> open;  // Those that began their latest request earliest come first.
  std::size_t buffered_bytes = 0;
  std::size_t calls = 0;
};

// The callbacks of its pending operations keep a connection alive. Only the server's thread uses
// it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, ServerState& server, asio::thread_pool& workers)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        server_(server),
        workers_(workers),
        list_entry_(server.open.insert(server.open.end(), this)) {}
  ~Connection() { unregister(); }

  [[nodiscard]] bool answering() const { return answering_; }

  void start() {
    close_after(kIdleTimeout);
    if (!server_.access.tls()) return read();
    socket_.async_receive(asio::buffer(read_buffer_, 1), tcp::socket::message_peek,
                          then(&Connection::on_first_byte));
  }

  void close() {
    Error ignored;
    socket_.close(ignored);
    reader_.clear();
    unregister();
  }

 private:
  // One handler type for every operation keeps this file's templates few.
  using Handler = std::function<void(Error, std::size_t)>;
  using Step = void (Connection::*)(std::size_t);

  // After a failure nothing follows, and so the connection ends.
  Handler then(Step next) {
    return [self = shared_from_this(), next](Error error, std::size_t bytes) {
      if (!error && self->list_entry_) ((*self).*next)(bytes);
    };
  }

  void unregister() {
    server_.buffered_bytes -= std::exchange(buffered_bytes_, 0);
    if (list_entry_) server_.open.erase(*std::exchange(list_entry_, std::nullopt));
  }

  // Slow clients must not fill the memory: those that have taken longest are closed.
  void set_buffered(std::size_t bytes) {
    server_.buffered_bytes -=
        std::exchange(buffered_bytes_, std::min(bytes, kMaxCountedReplyBytes));
    server_.buffered_bytes += buffered_bytes_;
    for (auto at = server_.open.begin();
         server_.buffered_bytes > kMaxBufferedBytes && at != server_.open.end();) {
      Connection* const other = *at++;
      if (other != this && other->buffered_bytes_ > 0 && !other->answering_) other->close();
    }
  }

  void close_after(Millis time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](Error error) {
      const auto self = weak.lock();
      if (!error && self && self->timer_.expiry() <= std::chrono::steady_clock::now())
        self->close();
    });
  }

  void on_first_byte(std::size_t) {
    if (read_buffer_[0] != kTlsHandshake) return refuse(400, "This port speaks TLS. Use https://.");
    SSL* const session = SSL_new(server_.access.tls().get());
    if (session == nullptr) return;
    tls_.emplace(socket_, session);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [next = then(&Connection::on_read)](Error error) { next(error, 0); });
  }

  void read() {
    if (tls_) return tls_->async_read_some(asio::buffer(read_buffer_), then(&Connection::on_read));
    socket_.async_read_some(asio::buffer(read_buffer_), then(&Connection::on_read));
  }

  void on_read(std::size_t bytes) {
    reader_.feed({read_buffer_.data(), bytes});
    RequestReader::Next next{};
    try {
      next = reader_.advance();
    } catch (const HttpError& error) {
      return refuse(error.status(), error.what());
    }
    set_buffered(reader_.buffered_bytes());
    if (next == RequestReader::Next::kComplete) return dispatch(reader_.take());
    if (next == RequestReader::Next::kNeedMore) return read();
    write("HTTP/1.1 100 Continue\r\n\r\n", &Connection::on_read);
  }

  void dispatch(ParsedRequest parsed) {
    keep_alive_ = parsed.keep_alive;
    head_ = parsed.head;
    Call call = server_.router.route(std::move(parsed.request));
    if (!call.blocking && !call.wait) return send(call.run());
    if ((call.blocking && server_.calls >= kMaxBlockingCalls) ||
        server_.buffered_bytes > kMaxBufferedBytes) {
      return send(error_response({}, 503, "Too many requests are under way. Try again."));
    }
    answering_ = true;
    timer_.expires_at(Instant::max());
    // The reference moves from thread to thread, so that a connection ends on the server's own.
    if (call.wait) {
      return call.wait([self = shared_from_this(), executor = socket_.get_executor(),
                        run = std::move(call.run)]() mutable {
        asio::post(executor,
                   [owner = std::move(self), finish = std::move(run)] { owner->answer(finish()); });
      });
    }
    ++server_.calls;
    asio::post(workers_, [self = shared_from_this(), executor = socket_.get_executor(),
                          run = std::move(call.run)]() mutable {
      Response response = run();
      asio::post(executor, [owner = std::move(self), reply = std::move(response)]() mutable {
        --owner->server_.calls;
        owner->answer(std::move(reply));
      });
    });
  }

  void answer(Response response) {
    answering_ = false;
    send(std::move(response));
  }

  void refuse(int status, const std::string& message) {
    keep_alive_ = false;
    head_ = false;
    reader_.clear();
    send(error_response({}, status, message));
  }

  void send(Response response) {
    std::string bytes = reply_head(response, keep_alive_);
    if (!head_) bytes = std::move(response.body.insert(0, bytes));
    set_buffered(bytes.size());
    close_after(kIdleTimeout);
    write(std::move(bytes), &Connection::on_sent);
  }

  void write(std::string bytes, Step next) {
    write_buffer_ = std::move(bytes);
    written_ = 0;
    after_writing_ = next;
    on_written(0);
  }

  void on_written(std::size_t bytes) {
    written_ += bytes;
    if (written_ == write_buffer_.size()) {
      std::string().swap(write_buffer_);
      return (this->*after_writing_)(0);
    }
    const asio::const_buffer rest(write_buffer_.data() + written_, write_buffer_.size() - written_);
    if (tls_) return tls_->async_write_some(rest, then(&Connection::on_written));
    socket_.async_write_some(rest, then(&Connection::on_written));
  }

  void on_sent(std::size_t) {
    set_buffered(0);
    if (keep_alive_) {
      server_.open.splice(server_.open.end(), server_.open, *list_entry_);
      close_after(kIdleTimeout);
      return on_read(0);  // The next request may have arrived with this one.
    }
    // To close with bytes unread would reset the connection, and the client might lose the reply.
    Error ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    close_after(kLinger);
    drain(0);
  }

  void drain(std::size_t) {
    socket_.async_read_some(asio::buffer(read_buffer_), then(&Connection::drain));
  }

  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer timer_;
  ServerState& server_;
  asio::thread_pool& workers_;
  std::optional<std::list<Connection*>::iterator> list_entry_;  // Nothing once it is closed.
  std::size_t buffered_bytes_ = 0;
  std::array<char, 8 << 10> read_buffer_{};
  RequestReader reader_;
  std::string write_buffer_;
  std::size_t written_ = 0;
  Step after_writing_ = nullptr;
  bool answering_ = false;  // It waits for a worker, or for other hosts.
  bool keep_alive_ = false;
  bool head_ = false;
};

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const Access& access, const Router& router) : server_{router, access} {
    try {
      const auto flags = tcp::resolver::passive | tcp::resolver::numeric_service;
      const auto found =
          tcp::resolver(io_).resolve(access.host(), std::to_string(access.port()), flags);
      acceptor_ = tcp::acceptor(io_, found.begin()->endpoint());
    } catch (const boost::system::system_error& error) {
      throw std::runtime_error(fmt::format(
          "cannot listen on {} port {}: {}. Choose another with --port, httpPort or httpHost.",
          access.host(), access.port(), error.code().message()));
    }
    endpoint = acceptor_.local_endpoint();
    accept();
    thread_ = std::thread([this] {
      while (const auto error = guarded([&] { io_.run(); })) log::error("HTTP: " + *error);
    });
  }

  ~Listener() {
    io_.stop();
    thread_.join();
    workers_.stop();
    workers_.join();
  }

  tcp::endpoint endpoint;

 private:
  void accept() {
    acceptor_.async_accept([this](Error error, tcp::socket socket) {
      if (error) {  // Out of descriptors, most likely.
        if (error == asio::error::no_descriptors) close_idlest();
        pause_.expires_after(kAcceptPause);
        return pause_.async_wait([this](Error) { accept(); });
      }
      accept();
      if (server_.open.size() >= kMaxConnections) close_idlest();
      socket.set_option(tcp::no_delay(true), error);
      std::make_shared<Connection>(std::move(socket), server_, workers_)->start();
    });
  }

  // Makes room, so that clients which send or read nothing cannot shut out the others.
  void close_idlest() {
    const auto idlest = std::find_if(server_.open.begin(), server_.open.end(),
                                     [](const Connection* each) { return !each->answering(); });
    if (idlest != server_.open.end()) (*idlest)->close();
  }

  ServerState server_;
  asio::io_context io_;
  asio::thread_pool workers_{kWorkers};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::thread thread_;
};

HttpServer::HttpServer(const Access& access, const Router& router)
    : listener_(std::make_unique<Listener>(access, router)) {
  const auto address = listener_->endpoint.address();
  url_ = fmt::format("{}://{}:{}", access.tls() ? "https" : "http",
                     address.is_v6() ? "[" + address.to_string() + "]" : address.to_string(),
                     listener_->endpoint.port());
}

HttpServer::~HttpServer() = default;

}  // namespace weir
