#include "diag/http_server.h"

#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>
#include <optional>
#include <thread>

#include "config/text.h"
#include "diag/restli.h"
#include "framework/api/log.h"
#include "framework/host/guard.h"

namespace weir {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Error = boost::system::error_code;

constexpr std::size_t kLargestBody = 1 << 20;
constexpr std::uint32_t kLargestHeader = 16 << 10;
constexpr std::size_t kReadBuffer = 64 << 10;
constexpr std::size_t kMostConnections = 1024;
constexpr std::size_t kWorkers = 16;
constexpr Millis kPatience{30'000};  // For a request to arrive, or a reply to be taken.
constexpr Millis kLinger{5'000};
constexpr Millis kAcceptPause{100};

class Connection;

// What connections share. Only the pool is used off the server's thread.
struct Shared {
  const Router& router;
  asio::thread_pool& workers;
  std::list<Connection*>& open;  // Those that began their latest request earliest come first.
};

// The callbacks of its pending operations keep a connection alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const Shared& shared)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        shared_(shared),
        place_(shared.open.insert(shared.open.end(), this)) {}
  ~Connection() { leave(); }

  [[nodiscard]] bool answering() const { return answering_; }

  void await_request() {
    if (!place_) return;
    shared_.open.splice(shared_.open.end(), shared_.open, *place_);
    answering_ = false;
    header_bytes_ = 0;
    parser_.emplace();
    parser_->header_limit(kLargestHeader);
    parser_->body_limit(kLargestBody);
    close_after(kPatience);
    read();
  }

  void close() {
    Error ignored;
    socket_.close(ignored);
    leave();
  }

 private:
  // One handler type for every operation keeps this file's templates few.
  using Handler = std::function<void(Error, std::size_t)>;

  Handler then(void (Connection::*next)(Error, std::size_t)) {
    return [self = shared_from_this(), next](Error error, std::size_t bytes) {
      ((*self).*next)(error, bytes);
    };
  }

  void leave() {
    if (place_) shared_.open.erase(*std::exchange(place_, std::nullopt));
  }

  void close_after(Millis time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](Error error) {
      const auto self = weak.lock();
      if (!error && self && self->timer_.expiry() <= std::chrono::steady_clock::now())
        self->close();
    });
  }

  void read() { http::async_read_some(socket_, buffer_, *parser_, then(&Connection::on_read)); }

  void on_read(Error error, std::size_t bytes) {
    // Beast's own limit starts anew with each piece of a header that arrives in pieces.
    const bool in_header = header_bytes_.has_value();
    if (in_header) *header_bytes_ += bytes;
    if (error == http::error::header_limit || header_bytes_ > kLargestHeader) {
      return refuse(431, "The request's headers are over the limit of 16 KiB.");
    }
    if (error == http::error::body_limit || error == http::error::buffer_overflow) {
      return refuse(413, "The request's body is over the limit of 1 MiB.");
    }
    if (error == http::error::end_of_stream) return;
    if (error.category() == make_error_code(http::error::bad_method).category()) {
      return refuse(400, "The request is not valid HTTP/1.1: " + error.message() + ".");
    }
    if (error) return;
    if (parser_->is_done()) return dispatch();
    if (in_header && parser_->is_header_done()) {
      header_bytes_.reset();
      if (boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
        static constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
        return asio::async_write(socket_, asio::buffer(kContinue), then(&Connection::on_continued));
      }
    }
    read();
  }

  void on_continued(Error error, std::size_t) {
    if (!error) read();
  }

  void dispatch() {
    auto& message = parser_->get();
    answering_ = true;
    keep_alive_ = message.keep_alive();
    head_ = message.method() == http::verb::head;
    timer_.expires_at(Instant::max());
    Request request{.method = head_ ? "GET" : std::string(message.method_string()),
                    .path = std::string(message.target()),
                    .body = std::move(message.body())};
    for (const auto& field : message) {
      request.headers[to_lower(std::string(field.name_string()))] = std::string(field.value());
    }
    Call call = shared_.router.route(std::move(request));
    if (call.wait) {
      return call.wait([self = shared_from_this(), run = std::move(call.run)]() mutable {
        const auto executor = self->socket_.get_executor();
        asio::post(executor,
                   [owner = std::move(self), finish = std::move(run)] { owner->send(finish()); });
      });
    }
    if (!call.blocking) return send(call.run());
    asio::post(shared_.workers, [self = shared_from_this(), run = std::move(call.run)]() mutable {
      // The reference moves on, so that a connection always ends on the server's thread.
      const auto executor = self->socket_.get_executor();
      Response response = run();
      asio::post(executor, [owner = std::move(self), reply = std::move(response)]() mutable {
        owner->send(std::move(reply));
      });
    });
  }

  void refuse(int status, const std::string& message) {
    keep_alive_ = false;
    head_ = false;
    send(error_response({}, status, message));
  }

  void send(Response response) {
    reply_ = {};
    reply_.result(static_cast<unsigned>(response.status));
    for (auto& [name, value] : response.headers) {
      std::erase_if(value, [](unsigned char c) { return c < ' '; });
      reply_.set(name, value);
    }
    if (!response.body.empty()) reply_.set(http::field::content_type, response.content_type);
    reply_.set("X-Content-Type-Options", "nosniff");
    reply_.keep_alive(keep_alive_);
    reply_.content_length(response.body.size());
    if (!head_) reply_.body() = std::move(response.body);
    close_after(kPatience);
    http::async_write(socket_, reply_, then(&Connection::on_sent));
  }

  void on_sent(Error error, std::size_t) {
    reply_ = {};
    if (error) return;
    if (keep_alive_) return await_request();
    // To close with bytes unread would reset the connection, and the client might lose the reply.
    answering_ = false;
    socket_.shutdown(tcp::socket::shutdown_send, error);
    close_after(kLinger);
    buffer_.clear();
    drain(error, 0);
  }

  void drain(Error error, std::size_t) {
    if (!error) socket_.async_read_some(buffer_.prepare(kLargestHeader), then(&Connection::drain));
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  const Shared shared_;
  std::optional<std::list<Connection*>::iterator> place_;
  boost::beast::flat_buffer buffer_{kReadBuffer};
  std::optional<http::request_parser<http::string_body>> parser_;
  std::optional<std::size_t> header_bytes_;  // So far; nothing once the body has begun.
  http::response<http::string_body> reply_;
  bool answering_ = false;
  bool keep_alive_ = false;
  bool head_ = false;
};

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const std::string& host, std::uint16_t port, const Router& router) : router_(router) {
    try {
      const auto flags = tcp::resolver::passive | tcp::resolver::numeric_service;
      const auto found = tcp::resolver(io_).resolve(host, std::to_string(port), flags);
      acceptor_ = tcp::acceptor(io_, found.begin()->endpoint());
    } catch (const boost::system::system_error& error) {
      throw std::runtime_error(fmt::format(
          "cannot listen on {} port {}: {}. Choose another with --port, httpPort or httpHost.",
          host, port, error.code().message()));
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
        pause_.expires_after(kAcceptPause);
        return pause_.async_wait([this](Error) { accept(); });
      }
      accept();
      if (open_.size() >= kMostConnections && !close_idlest()) return;
      socket.set_option(tcp::no_delay(true), error);
      std::make_shared<Connection>(std::move(socket), Shared{router_, workers_, open_})
          ->await_request();
    });
  }

  // Makes room, so that clients which send nothing cannot shut out the others.
  bool close_idlest() {
    const auto idlest = std::find_if(open_.begin(), open_.end(),
                                     [](const Connection* each) { return !each->answering(); });
    if (idlest == open_.end()) return false;
    (*idlest)->close();
    return true;
  }

  const Router& router_;
  std::list<Connection*> open_;
  asio::io_context io_;
  asio::thread_pool workers_{kWorkers};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::thread thread_;
};

HttpServer::HttpServer(const std::string& host, std::uint16_t port, const Router& router)
    : listener_(std::make_unique<Listener>(host, port, router)) {
  const auto address = listener_->endpoint.address();
  url_ = fmt::format("http://{}:{}",
                     address.is_v6() ? "[" + address.to_string() + "]" : address.to_string(),
                     listener_->endpoint.port());
}

HttpServer::~HttpServer() = default;

}  // namespace weir
