#include "diag/http_wire.h"

#include <fmt/core.h>

#include <array>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "config/text.h"
#include "diag/restli.h"

namespace weir {
namespace {

namespace http = boost::beast::http;
using Error = boost::system::error_code;

constexpr std::size_t kMaxBodyBytes = 1 << 20;
constexpr std::uint32_t kMaxHeaderBytes = 16 << 10;
constexpr std::string_view kLastChunk = "0\r\n\r\n";

// What keeps a browser from running, framing, storing or leaking a reply. A route may set others.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kSecurityHeaders{{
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

// Beast writes what it is given, so a line break from a route would start a header of its own.
std::string without_controls(std::string text) {
  std::erase_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; });
  return text;
}

}  // namespace

class RequestReader::Parser {
 public:
  Parser() {
    beast.header_limit(kMaxHeaderBytes);
    beast.body_limit(kMaxBodyBytes);
  }

  // Takes what it can use off the front of the bytes.
  Next consume(std::string_view& bytes) {
    while (!bytes.empty() && !beast.is_done()) {
      const bool in_header = !beast.is_header_done();
      // No chunked body ends in fewer bytes, and Beast 1.81 aborts if it is offered a part of them.
      if (!in_header && beast.chunked() && bytes.size() < kLastChunk.size()) break;
      // With more at once, a long trailer could pass the limit below.
      const std::size_t offered = std::min<std::size_t>(bytes.size(), kMaxHeaderBytes + 1);
      Error error;
      const std::size_t used = beast.put(boost::asio::const_buffer(bytes.data(), offered), error);
      bytes.remove_prefix(used);
      const bool incomplete = error == http::error::need_more;
      // Beast's own limit starts anew with each piece, and leaves out chunk headers and trailers.
      if (in_header) header_bytes_ += used;
      const std::size_t pending = (in_header ? header_bytes_ : 0) + (incomplete ? bytes.size() : 0);
      if (error == http::error::header_limit || pending > kMaxHeaderBytes) refuse_header();
      if (error == http::error::body_limit) {
        throw HttpError(413, "The request's body is over the limit of 1 MiB.");
      }
      if (incomplete) break;
      if (error) refuse_malformed(error.message());
      if (!in_header || !beast.is_header_done()) continue;
      take_headers();
      if (!beast.is_done() && to_lower(value_of(headers, "expect")) == "100-continue") {
        return Next::kSendContinue;
      }
    }
    return beast.is_done() ? Next::kComplete : Next::kNeedMore;
  }

  [[nodiscard]] std::size_t buffered_bytes() const {
    constexpr std::size_t kBytesPerHeader = 128;  // A node, besides its text.
    const auto& message = beast.get();
    const std::size_t fields = headers.size() + std::distance(message.begin(), message.end());
    return header_bytes_ + kBytesPerHeader * fields + message.body().size();
  }

  http::request_parser<http::string_body> beast;
  Properties headers;

 private:
  // Before the body, since Beast adds trailers to the same fields.
  void take_headers() {
    for (const auto& field : beast.get()) headers[to_lower(field.name_string())] = field.value();
    if (headers.contains("transfer-encoding") && !beast.chunked()) {
      refuse_malformed("its Transfer-Encoding is not chunked");
    }
  }

  std::size_t header_bytes_ = 0;
};

RequestReader::RequestReader() : parser_(std::make_unique<Parser>()) {}

RequestReader::~RequestReader() = default;

RequestReader::Next RequestReader::advance() {
  std::string_view rest = unread_;
  const Next next = parser_->consume(rest);
  unread_.erase(0, unread_.size() - rest.size());
  return next;
}

ParsedRequest RequestReader::take() {
  auto& message = parser_->beast.get();
  const bool head = message.method() == http::verb::head;
  ParsedRequest parsed{.keep_alive = parser_->beast.keep_alive(), .head = head};
  parsed.request.method = head ? "GET" : message.method_string();
  parsed.request.path = message.target();
  parsed.request.headers = std::move(parser_->headers);
  parsed.request.body = std::move(message.body());
  parser_ = std::make_unique<Parser>();
  return parsed;
}

void RequestReader::clear() {
  parser_ = std::make_unique<Parser>();
  std::string().swap(unread_);
}

std::size_t RequestReader::buffered_bytes() const {
  return unread_.size() + parser_->buffered_bytes();
}

std::string reply_head(const Response& response, bool keep_alive) {
  constexpr unsigned kHttp11 = 11;
  http::fields fields;
  for (const auto& [name, value] : kSecurityHeaders) fields.set(name, value);
  if (!response.body.empty()) {
    fields.set(http::field::content_type, without_controls(response.content_type));
  }
  for (const auto& [name, value] : response.headers) {
    fields.set(without_controls(name), without_controls(value));
  }
  fields.set(http::field::connection, keep_alive ? "keep-alive" : "close");
  fields.set(http::field::content_length, std::to_string(response.body.size()));
  const http::fields::writer writer(fields, kHttp11, static_cast<unsigned>(response.status));
  return boost::beast::buffers_to_string(writer.get());
}

}  // namespace weir
