#include "diag/http_wire.h"

#include <fmt/core.h>

#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include "config/text.h"
#include "diag/restli.h"

namespace weir {
namespace {

namespace http = boost::beast::http;
using Error = boost::system::error_code;
using Text = boost::beast::string_view;

constexpr std::size_t kLargestBody = 1 << 20;
constexpr std::uint32_t kLargestHeader = 16 << 10;

// What keeps a browser from running, framing, storing or leaking a reply. A route may set others.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kGuardHeaders{{
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
}};

[[noreturn]] void refuse_header() {
  throw HttpError(431, "The request's headers are over the limit of 16 KiB.");
}

[[noreturn]] void refuse_malformed(std::string_view cause) {
  throw HttpError(400, fmt::format("The request is not valid HTTP/1.1: {}.", cause));
}

void add_header(std::string& head, std::string_view name, std::string_view value) {
  std::string line = fmt::format("{}: {}", name, value);
  std::erase_if(line, [](unsigned char c) { return c < ' ' || c == 0x7F; });
  head += line;
  head += "\r\n";
}

}  // namespace

class RequestReader::Parser final : public http::basic_parser<true> {
 public:
  Parser() {
    header_limit(kLargestHeader);
    body_limit(kLargestBody);
  }

  // Takes what it can use off the front of the bytes.
  Next consume(std::string_view& bytes) {
    while (!bytes.empty() && !is_done()) {
      const bool in_header = !is_header_done();
      Error error;
      const std::size_t used = put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
      bytes.remove_prefix(used);
      const bool starved = error == http::error::need_more;
      // Beast's own limit starts anew with each piece, and leaves out chunk headers and trailers.
      if (in_header) header_bytes_ += used;
      const std::size_t pending = (in_header ? header_bytes_ : 0) + (starved ? bytes.size() : 0);
      if (error == http::error::header_limit || pending > kLargestHeader) refuse_header();
      if (error == http::error::body_limit) {
        throw HttpError(413, "The request's body is over the limit of 1 MiB.");
      }
      if (starved) break;
      if (error) refuse_malformed(error.message());
      if (!in_header || !is_header_done()) continue;
      if (request.headers.contains("transfer-encoding") && !chunked()) {
        refuse_malformed("its Transfer-Encoding is not chunked");
      }
      if (!is_done() && to_lower(value_of(request.headers, "expect")) == "100-continue") {
        return Next::kSendContinue;
      }
    }
    return is_done() ? Next::kComplete : Next::kNeedMore;
  }

  Request request;

 private:
  void on_request_impl(http::verb, Text method, Text target, int, Error&) override {
    request.method.assign(method.data(), method.size());
    request.path.assign(target.data(), target.size());
  }
  void on_field_impl(http::field, Text name, Text value, Error&) override {
    if (past_header_) return;  // A trailer must not pass for a header.
    request.headers[to_lower({name.data(), name.size()})].assign(value.data(), value.size());
  }
  void on_header_impl(Error&) override { past_header_ = true; }
  std::size_t on_body_impl(Text body, Error&) override {
    request.body.append(body.data(), body.size());
    return body.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text body, Error& error) override {
    return on_body_impl(body, error);
  }
  void on_response_impl(int, Text, int, Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
  void on_finish_impl(Error&) override {}

  std::size_t header_bytes_ = 0;
  bool past_header_ = false;
};

RequestReader::RequestReader() : parser_(std::make_unique<Parser>()) {}

RequestReader::~RequestReader() = default;

RequestReader::Next RequestReader::advance() {
  std::string_view rest = unread_;
  const Next next = parser_->consume(rest);
  unread_.erase(0, unread_.size() - rest.size());
  return next;
}

Arrival RequestReader::take() {
  Arrival arrival{.request = std::move(parser_->request), .keep_alive = parser_->keep_alive()};
  arrival.head = arrival.request.method == "HEAD";
  if (arrival.head) arrival.request.method = "GET";
  parser_ = std::make_unique<Parser>();
  return arrival;
}

void RequestReader::clear() {
  parser_ = std::make_unique<Parser>();
  std::string().swap(unread_);
}

std::size_t RequestReader::held_bytes() const {
  constexpr std::size_t kBytesPerHeader = 128;  // A map's node, besides its text.
  const Request& request = parser_->request;
  return unread_.size() + request.body.size() + kBytesPerHeader * request.headers.size();
}

std::string reply_head(const Response& response, bool keep_alive) {
  const Text reason = http::obsolete_reason(http::int_to_status(response.status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status,
                                 std::string_view(reason.data(), reason.size()));
  std::vector<std::string> own;
  for (const auto& [name, value] : response.headers) {
    add_header(head, name, value);
    own.push_back(to_lower(name));
  }
  for (const auto& [name, value] : kGuardHeaders) {
    if (std::ranges::count(own, to_lower(name)) == 0) add_header(head, name, value);
  }
  if (!response.body.empty()) add_header(head, "Content-Type", response.content_type);
  add_header(head, "Connection", keep_alive ? "keep-alive" : "close");
  return head + fmt::format("Content-Length: {}\r\n\r\n", response.body.size());
}

}  // namespace weir
