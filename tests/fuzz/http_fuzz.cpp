#include <nlohmann/json.hpp>

#include "diag/http_wire.h"
#include "diag/uri.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/memory_host.h"

namespace weir {
namespace {

// The requests in the bytes, up to any that is refused.
std::vector<Request> requests_in(std::string_view bytes, std::size_t piece) {
  std::vector<Request> requests;
  RequestReader reader;
  try {
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
      reader.feed(bytes.substr(at, piece));
      for (auto next = reader.advance(); next != RequestReader::Next::kNeedMore;
           next = reader.advance()) {
        if (next == RequestReader::Next::kComplete) requests.push_back(reader.take().request);
      }
    }
  } catch (const HttpError& error) {
    fuzz::check(error.status() / 100 == 4, "a refusal blames the request");
  }
  return requests;
}

// The host starts each input with no datastream.
void answer_all(std::vector<Request> requests) {
  static auto& host = *new testing::MemoryHost();  // Its threads outlast main().
  for (Request& request : requests) {
    const Response reply = host->answer(std::move(request));
    fuzz::check(reply.status < 500, "no request makes the host fail: " + reply.body);
    if (reply.content_type == "application/json" && !reply.body.empty()) {
      fuzz::check(nlohmann::json::accept(reply.body), "a reply is JSON: " + reply.body);
    }
    const std::string head = reply_head(reply, true);
    fuzz::check(head.find("\r\n\r\n") == head.size() - 4, "a reply's head ends once");
  }
  for (const SharedStream& stream : host->host().listing().streams) {
    const int status =
        host->call("DELETE", "/datastream/" + percent_encode(stream->name), "").status;
    fuzz::check(status == 200 || status == 404 || status == 405, "what was made can be deleted");
  }
}

}  // namespace

WEIR_FUZZ(http_request, "http/*.http") {
  fuzz::check(requests_in(data, 3).size() == requests_in(data, data.size()).size(),
              "it does not matter how the bytes arrive");
  answer_all(requests_in(data, data.size()));
}

// Lines of "METHOD TARGET BODY", so that a change to a body need not match its Content-Length.
WEIR_FUZZ(http_routes, "http/*.txt") {
  std::vector<Request> requests;
  for (const std::string& line : split_list(data, '\n')) {
    const std::size_t first = std::min(line.find(' '), line.size() - 1);
    const std::size_t second = std::min(line.find(' ', first + 1), line.size());
    requests.push_back({.method = line.substr(0, first),
                        .path = line.substr(first + 1, second - first - 1),
                        .body = line.substr(second)});
  }
  answer_all(std::move(requests));
}

}  // namespace weir
