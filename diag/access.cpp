#include "diag/access.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <utility>

#include "config/placeholders.h"
#include "config/text.h"
#include "diag/restli.h"
#include "diag/uri.h"
#include "framework/api/mutex.h"
#include "framework/host/host.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir {
namespace {

constexpr Key kHostKey{
    .name = "httpHost",
    .fallback = "127.0.0.1",
    .help = "The address to listen on. Any but loopback needs httpToken or httpAllowAnonymous."};
constexpr Key kTokenKey{
    .name = "httpToken",
    .help =
        "The bearer token that requests must carry, except to /live, /ready and the console's "
        "page. All hosts of a cluster need the same one."};
constexpr Key kReadTokenKey{.name = "httpReadToken",
                            .help = "A second token, which can only read. It needs httpToken."};
constexpr Key kAnonymousKey{
    .name = "httpAllowAnonymous",
    .type = KeyType::kBoolean,
    .fallback = "false",
    .help = "Allows an httpHost that other machines can reach without an httpToken."};
constexpr Key kAllowedHostsKey{
    .name = "httpAllowedHosts",
    .type = KeyType::kList,
    .help =
        "Names that requests may use besides addresses, localhost and httpAdvertisedUrl's, or *; "
        "by default the machine's name. With an httpToken any name is allowed."};

constexpr std::size_t kMinSafeTokenLength = 16;
constexpr std::size_t kMaxTokenLength = 4096;

std::string token_of(const Settings& settings, const Key& key) {
  std::string token = settings.text(key);
  if (settings.given(key)) check_token(token, key.name);
  return token;
}

struct Tokens {
  std::string full;
  std::string read;

  bool operator==(const Tokens&) const = default;
};

Tokens tokens_of(const Settings& settings) {
  Tokens tokens{token_of(settings, kTokenKey), token_of(settings, kReadTokenKey)};
  if (!tokens.read.empty() && (tokens.full.empty() || tokens.full == tokens.read)) {
    throw InputError("httpReadToken needs an httpToken that differs from it.");
  }
  return tokens;
}

// Digests are compared, so that the time tells nothing of the token, not even its length.
bool same_token(std::string_view shown, std::string_view expected) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    if (!SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data())) {
      throw std::runtime_error("OpenSSL cannot compute SHA-256");
    }
    return bytes;
  };
  return !expected.empty() &&
         CRYPTO_memcmp(digest(shown).data(), digest(expected).data(), SHA256_DIGEST_LENGTH) == 0;
}

// A mistyped key would only be warned of, and leave a host open that its owner believes closed.
void refuse_mistyped_keys(const Properties& settings) {
  const Keys guards = Keys{kTokenKey, kReadTokenKey} + tls_keys();
  std::vector<std::string> names;
  for (const Key& key : guards) names.emplace_back(key.name);
  for (const auto& entry : settings) {
    const std::string name = to_lower(entry.first);
    if (!name.starts_with("http") || std::ranges::count(names, entry.first) > 0) continue;
    const bool mistyped = name.find("tls") != std::string::npos ||
                          name.find("token") != std::string::npos || nearest(name, names);
    if (!mistyped) continue;
    throw InputError(fmt::format(
        "{} is no setting, and the host would run without that protection. The keys are "
        "httpToken, httpReadToken, httpTls.certificate, httpTls.key and httpTls.ca.",
        entry.first));
  }
}

}  // namespace

class Access::Secrets final : public ChangingSecrets {
 public:
  explicit Secrets(Properties settings)
      : settings_(std::move(settings)),
        content_(server_tls_content(Settings(settings_))),
        tls_(server_tls(Settings(settings_))),
        tokens_(tokens_of(Settings(settings_))) {}

  [[nodiscard]] TlsContext tls() const {
    const MutexLock lock(mutex_);
    return tls_;
  }

  [[nodiscard]] Tokens tokens() const {
    const MutexLock lock(mutex_);
    return tokens_;
  }

  void reload() override {
    attempt("https_certificate", [&] { reload_certificate(); });
    attempt("http_token", [&] { reload_tokens(); });
  }

  [[nodiscard]] std::vector<SecretStatus> status() const override {
    const MutexLock lock(mutex_);
    std::vector<SecretStatus> all;
    if (tls_) all.push_back({.kind = "https_certificate", .validity = validity_of(tls_)});
    if (!tokens_.full.empty()) all.push_back({.kind = "http_token"});
    for (SecretStatus& each : all) each.failing = !value_of(failures_, each.kind).empty();
    return all;
  }

 private:
  void attempt(const std::string& kind, const std::function<void()>& step) {
    std::string failure;
    try {
      step();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    const MutexLock lock(mutex_);
    if (std::exchange(failures_[kind], failure) == failure || failure.empty()) return;
    log::warning("The host keeps what it has, since a changed file cannot be used: " + failure);
  }

  void reload_certificate() {
    const Settings given(settings_);
    std::string content = server_tls_content(given);
    if (content == content_) return;
    TlsContext fresh = server_tls(given);
    if (out_of_date(fresh))
      throw InputError("httpTls.certificate has expired, or is not valid yet.");
    content_ = std::move(content);
    const MutexLock lock(mutex_);
    tls_ = std::move(fresh);
    log::info("reloaded httpTls.certificate");
  }

  void reload_tokens() {
    Properties now;
    for (const std::string_view name : {kTokenKey.name, kReadTokenKey.name}) {
      const auto first = settings_.find(name);
      if (first != settings_.end()) now[first->first] = current_value(name, first->second);
    }
    const Tokens fresh = tokens_of(Settings(now));
    const MutexLock lock(mutex_);
    if (std::exchange(tokens_, fresh) != fresh) log::info("reloaded the host's tokens");
  }

  const Properties settings_;
  std::string content_;  // Only reload() uses it.
  mutable Mutex mutex_;
  TlsContext tls_ GUARDED_BY(mutex_);
  Tokens tokens_ GUARDED_BY(mutex_);
  Properties failures_ GUARDED_BY(mutex_);
};

SettingsGroup http_settings() {
  const Keys keys{kHttpPortKey,  kHostKey,      kTokenKey,
                  kReadTokenKey, kAnonymousKey, kAllowedHostsKey};
  return {.keys = keys + tls_keys(),
          .check = [](const Properties& settings) { (void)Access(settings); }};
}

void check_token(std::string_view token, std::string_view origin) {
  const bool printable = std::ranges::all_of(token, [](char c) { return c > ' ' && c < 0x7F; });
  if (printable && !token.empty() && token.size() <= kMaxTokenLength) return;
  throw InputError(
      fmt::format("{} must hold 1 to {} ASCII letters, digits or signs, with no spaces. "
                  "`openssl rand -hex 32` makes a token.",
                  origin, kMaxTokenLength));
}

Access::Access(const Properties& settings) {
  refuse_mistyped_keys(settings);
  const Settings given(settings);
  const std::string typed = given.text(kHostKey);
  if (typed.find('@') != std::string::npos) {
    throw InputError("httpHost must be an address or a name, with no user or password.");
  }
  host_ = bare_host(typed);
  port_ = static_cast<std::uint16_t>(given.integer(kHttpPortKey));
  if (host_.empty() || std::count(typed.begin(), typed.end(), ':') == 1) {
    given.refuse(kHostKey, "it must be an address or a name. The port is httpPort");
  }
  secrets_ = std::make_shared<Secrets>(settings);
  ca_file_ = peer_authorities(given);
  if (!is_loopback(host_) && token().empty() && !given.boolean(kAnonymousKey)) {
    given.refuse(kHostKey,
                 "anyone who reaches that address could change datastreams. Set httpToken, or "
                 "httpAllowAnonymous=true to accept that");
  }
  allowed_names_ = {"localhost", host_};
  for (const auto& name : given.list(kAllowedHostsKey)) allowed_names_.push_back(bare_host(name));
  if (!given.given(kAllowedHostsKey)) allowed_names_.push_back(bare_host(machine_name()));
  const std::string advertised = value_of(settings, "httpAdvertisedUrl");
  if (!advertised.empty()) allowed_names_.push_back(host_of_url(advertised));
  if (tls() || !token().empty()) watch_secrets(secrets_);
}

TlsContext Access::tls() const { return secrets_->tls(); }

std::string Access::token() const { return secrets_->tokens().full; }

std::vector<std::string> Access::warnings() const {
  std::vector<std::string> found;
  const auto warn_if_short = [&](const Key& key, const std::string& token) {
    if (token.empty() || token.size() >= kMinSafeTokenLength) return;
    found.push_back(fmt::format(
        "{} is short enough to guess. `openssl rand -hex 32` makes a better one.", key.name));
  };
  const Tokens tokens = secrets_->tokens();
  warn_if_short(kTokenKey, tokens.full);
  warn_if_short(kReadTokenKey, tokens.read);
  if (!tokens.full.empty() && !tls() && !is_loopback(host_)) {
    found.emplace_back("Tokens cross the network unencrypted. Set httpTls.certificate.");
  }
  if (tls() && out_of_date(tls())) {
    found.emplace_back("httpTls.certificate has expired, or is not valid yet. Renew it.");
  }
  return found;
}

void Access::check_origin(const Request& request) const {
  const std::string authority = to_lower(value_of(request.headers, "host"));
  const std::string name = bare_host(authority);
  // A page that points its own name at this machine still lacks the token.
  const bool listed = !token().empty() || std::any_of(allowed_names_.begin(), allowed_names_.end(),
                                                      [&](const auto& allowed) {
                                                        return allowed == name || allowed == "*";
                                                      });
  if (!listed && !authority.empty() && !is_address(name)) {
    throw HttpError(403, fmt::format("The Host name '{}' is not allowed. Add it to {}.", name,
                                     kAllowedHostsKey.name));
  }
  if (!request.headers.contains("origin")) return;
  const std::string origin = to_lower(value_of(request.headers, "origin"));
  if (origin != "https://" + authority && (tls() || origin != "http://" + authority)) {
    throw HttpError(403, "Requests from a page of another Origin are refused.");
  }
}

void Access::check_bearer(const Request& request) const {
  const Tokens tokens = secrets_->tokens();
  if (tokens.full.empty()) return;
  constexpr std::string_view kScheme = "bearer ";
  const std::string header = value_of(request.headers, "authorization");
  if (!to_lower(header).starts_with(kScheme)) {
    throw HttpError(401, "This host needs a token, as the header 'Authorization: Bearer TOKEN'.");
  }
  const std::string_view shown = trim(std::string_view(header).substr(kScheme.size()));
  if (same_token(shown, tokens.full)) return;
  if (!same_token(shown, tokens.read)) {
    throw HttpError(401, "The token is neither this host's httpToken nor its httpReadToken.");
  }
  if (request.method != "GET") {
    throw HttpError(403, "That token can only read. A change needs the host's httpToken.");
  }
}

}  // namespace weir
