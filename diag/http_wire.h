#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "weir/route.h"

// HTTP/1.1 as bytes, with no socket.
namespace weir {

struct ParsedRequest {
  Request request;  // Its `path` still holds the query. HEAD has become GET.
  bool keep_alive = false;
  bool head = false;
};

// Cuts one connection's bytes into requests.
class RequestReader {
 public:
  enum class Next {
    kNeedMore,
    kSendContinue,  // The client awaits "100 Continue" before it sends the body.
    kComplete,
  };

  RequestReader();
  ~RequestReader();

  void feed(std::string_view bytes) { unread_ += bytes; }

  // Throws HttpError for a request that is malformed or over a limit; the connection must end then.
  [[nodiscard]] Next advance();

  // After kComplete. The reader goes on to the next request.
  [[nodiscard]] ParsedRequest take();

  // Forgets the request under way and all that follows it.
  void clear();

  [[nodiscard]] std::size_t buffered_bytes() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
  std::string unread_;
};

// The status line and headers for a reply, up to and including the empty line.
[[nodiscard]] std::string reply_head(const Response& response, bool keep_alive);

}  // namespace weir
