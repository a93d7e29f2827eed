#include "framework/api/http_client.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "config/text.h"

namespace weir {
namespace {

constexpr long kConnectMillis = 10'000;
constexpr long kReuseSeconds = 20;  // A host closes an idle connection after 30.
constexpr int kPollMillis = 1'000;
constexpr std::size_t kMaxReplyBytes = std::size_t{512} << 20;

std::size_t on_data(char* data, std::size_t /*one*/, std::size_t size, void* reply) {
  auto& body = *static_cast<std::string*>(reply);
  if (body.size() + size > kMaxReplyBytes) return 0;
  try {
    body.append(data, size);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return size;
}

// These describe one hop, so a request or reply that is passed on must not keep them.
bool belongs_to_connection(std::string_view name) {
  return name == "connection" || name == "content-length" || name == "transfer-encoding" ||
         name == "keep-alive" || name == "host" || name == "expect" || name == "origin";
}

using CurlText = std::unique_ptr<char, void (*)(void*)>;

std::string encode_form(CURL* curl, const Properties& form) {
  const auto escape = [&](const std::string& text) {
    const CurlText escaped(curl_easy_escape(curl, text.data(), static_cast<int>(text.size())),
                           curl_free);
    if (!escaped) throw std::bad_alloc();
    return std::string(escaped.get());
  };
  std::string body;
  for (const auto& [name, value] : form) {
    body += fmt::format("{}{}={}", body.empty() ? "" : "&", escape(name), escape(value));
  }
  return body;
}

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) return "";
  return CurlText(text, curl_free).get();
}

// One call under way. libcurl points into it, so it stays where it is made.
class Transfer {
 public:
  Transfer(CURLM* multi, const HttpCall& call, const HttpCredentials& credentials) : multi_(multi) {
    if (!easy_) throw std::runtime_error("cannot start libcurl");
    CURL* const curl = easy_.get();
    curl_easy_setopt(curl, CURLOPT_URL, call.url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);  // A ".." must not lead to another route.
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method.c_str());
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // A hung name look-up must not hold us.
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, kConnectMillis);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::max<long>(call.timeout.count(), 1));
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, kReuseSeconds);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body_);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, &code_);
    if (!call.allow_proxy) curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (call.allow_compression) curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    set_tls(credentials);
    Properties headers;
    if (!call.form.empty()) {
      curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, encode_form(curl, call.form).c_str());
    } else if (call.method != "GET") {
      headers["content-type"] = "application/json";
      curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{std::ssize(call.body)});
      curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.body.data());
    }
    for (const auto& [name, value] : call.headers) headers[to_lower(name)] = value;
    if (!credentials.token.empty()) headers["authorization"] = "Bearer " + credentials.token;
    set_headers(headers);
    curl_multi_add_handle(multi_, curl);
  }
  Transfer(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_.get()); }

  [[nodiscard]] HttpOutcome take_outcome() {
    using Fault = HttpOutcome::Fault;
    if (code_ == CURLE_OK) return {.reply = take_reply()};
    if (code_ == CURLE_WRITE_ERROR) {
      return {.failure = "the reply is over the limit of 512 MiB", .fault = Fault::kNoAnswer};
    }
    if (code_ == CURLE_PEER_FAILED_VERIFICATION) {
      return {.failure = "its certificate is untrusted, out of date or for another name",
              .fault = Fault::kUntrusted};
    }
    if (code_ == CURLE_SSL_CONNECT_ERROR) {
      return {.failure = "the TLS handshake failed, so it may speak plain http://",
              .fault = Fault::kNoAnswer};
    }
    const bool bad_url = code_ == CURLE_URL_MALFORMAT || code_ == CURLE_UNSUPPORTED_PROTOCOL;
    return {.failure = curl_easy_strerror(code_),
            .fault = bad_url ? Fault::kBadUrl : Fault::kNoAnswer};
  }

 private:
  void set_tls(const HttpCredentials& credentials) {
    CURL* const curl = easy_.get();
    const auto set_pem = [&](CURLoption option, std::string pem) {
      curl_blob blob{.data = pem.data(), .len = pem.size(), .flags = CURL_BLOB_COPY};
      if (!pem.empty()) curl_easy_setopt(curl, option, &blob);
    };
    if (!credentials.ca_file.empty() || !credentials.authorities.empty()) {
      const char* file = credentials.ca_file.empty() ? nullptr : credentials.ca_file.c_str();
      curl_easy_setopt(curl, CURLOPT_CAINFO, file);
      curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
      curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, 0L);  // The file may be replaced.
    }
    set_pem(CURLOPT_CAINFO_BLOB, credentials.authorities);
    set_pem(CURLOPT_SSLCERT_BLOB, credentials.certificate);
    set_pem(CURLOPT_SSLKEY_BLOB, credentials.key);
    if (!credentials.check_name) curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
  }

  void set_headers(const Properties& headers) {
    for (const auto& [name, value] : headers) {
      if (belongs_to_connection(name)) continue;
      std::string line = fmt::format("{}: {}", name, value);
      std::erase_if(line, [](unsigned char c) { return c < ' '; });
      curl_slist* const list = curl_slist_append(headers_.get(), line.c_str());
      if (list == nullptr) throw std::bad_alloc();
      if (!headers_) headers_.reset(list);
    }
    curl_easy_setopt(easy_.get(), CURLOPT_HTTPHEADER, headers_.get());
  }

  Response take_reply() {
    long status = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
    Response reply{.status = static_cast<int>(status), .body = std::move(body_)};
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(easy_.get(), CURLH_HEADER, -1, header)) != nullptr;) {
      const std::string name = to_lower(header->name);
      if (name == "content-type") {
        reply.content_type = header->value;
      } else if (!belongs_to_connection(name)) {
        reply.headers[name] = header->value;
      }
    }
    return reply;
  }

  CURLM* multi_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_easy_init(), curl_easy_cleanup};
  std::string body_;
  CURLcode code_ = CURLE_ABORTED_BY_CALLBACK;  // Until libcurl reports the end.
};

void run_transfers(CURLM* multi, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
  int running = 0;
  while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0 && !stop.stop_requested()) {
    curl_multi_poll(multi, nullptr, 0, kPollMillis, nullptr);
  }
  for (int left = 0; const CURLMsg* done = curl_multi_info_read(multi, &left);) {
    void* code = nullptr;
    curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &code);
    *static_cast<CURLcode*>(code) = done->data.result;
  }
}

}  // namespace

std::optional<HttpUrl> parse_http_url(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which) { return url_part(parts.get(), which); };
  if (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https") return std::nullopt;
  const char* usual_port = part(CURLUPART_SCHEME) == "http" ? "80" : "443";
  return HttpUrl{
      .host = part(CURLUPART_HOST),
      .port = part(CURLUPART_PORT).empty() ? usual_port : part(CURLUPART_PORT),
      .has_credentials = !part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty()};
}

HttpClient::Connections HttpClient::borrow() const {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  const MutexLock lock(mutex_);
  if (!idle_.empty()) {
    Connections kept = std::move(idle_.back());
    idle_.pop_back();
    return kept;
  }
  Connections made(kStarted == CURLE_OK ? curl_multi_init() : nullptr, curl_multi_cleanup);
  if (!made) throw std::runtime_error("cannot start libcurl");
  return made;
}

HttpOutcome HttpClient::send(const HttpCall& call, const std::stop_token& stop) const {
  return std::move(send_all({call}, stop).front());
}

std::vector<HttpOutcome> HttpClient::send_all(const std::vector<HttpCall>& calls,
                                              const std::stop_token& stop) const {
  if (calls.empty()) return {};
  Connections connections = borrow();
  std::list<Transfer> transfers;
  for (const HttpCall& call : calls) transfers.emplace_back(connections.get(), call, credentials_);
  run_transfers(connections.get(), stop);
  std::vector<HttpOutcome> outcomes;
  outcomes.reserve(calls.size());
  for (Transfer& transfer : transfers) outcomes.push_back(transfer.take_outcome());
  transfers.clear();
  const MutexLock lock(mutex_);
  idle_.push_back(std::move(connections));
  return outcomes;
}

}  // namespace weir
