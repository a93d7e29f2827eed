#include <fmt/format.h>

#include "connectors/kafka/config/oauth_settings.h"
#include "connectors/kafka/login/bearer.h"
#include "connectors/kafka/login/issuer.h"
#include "connectors/kafka/login/jwt.h"
#include "connectors/kafka/protocol/codec.h"

namespace weir::kafka {
namespace {

// Gets tokens as the keys of oauth_settings.h say. Only its Renewer's thread calls it.
class TokenSource {
 public:
  explicit TokenSource(Properties settings) : settings_(std::move(settings)) {}

  [[nodiscard]] std::string issuer() const {
    if (settings_.contains("url")) return "the token server at " + shown_url(setting("url"));
    return settings_.contains("token.file") ? setting("token.file") : "the settings";
  }

  Issued operator()(const std::stop_token& stop) {
    const std::int64_t now = system_clock().epoch_ms();
    std::string token = setting("token");
    std::string expires_in;
    if (settings_.contains("url")) {
      const std::string reply = ask_issuer(request(now), stop);
      token = json_field(reply, "access_token");
      if (token.empty()) token = json_field(reply, "id_token");
      expires_in = json_field(reply, "expires_in");
      // A server may let a refresh token be used only once.
      if (settings_.contains("form.refresh_token")) {
        put_setting(settings_, "form.refresh_token", json_field(reply, "refresh_token"));
      }
    } else if (token.empty()) {
      token = make_jwt(with_prefix(settings_, "jwt."), now);
    }
    if (!is_bearer_token(token)) {
      throw std::runtime_error(fmt::format(
          "there is no access_token that weir can use from {}. Check the URL, or the token",
          issuer()));
    }
    return {.value = token, .validity = token_validity(token, expires_in, now)};
  }

 private:
  [[nodiscard]] std::string setting(std::string_view key) const {
    return setting_of(settings_, key);
  }

  [[nodiscard]] IssuerCall request(std::int64_t now_ms) const {
    IssuerCall request{
        .issuer = issuer(),
        .call = {.url = setting("url"), .headers = {{"accept", "application/json"}}},
        .tls = {.authorities = setting("ssl.ca.pem"),
                .certificate = setting("ssl.certificate.pem"),
                .key = setting("ssl.key.pem"),
                .check_name = setting("ssl.endpoint.identification.algorithm") != "none"},
        .trust_fix =
            ". Name its authority in the JAAS option ssl.truststore.location, or for Strimzi in "
            "oauth.ssl.truststore.location, or else in https.ca.location"};
    Properties form = with_prefix(settings_, "form.");
    if (settings_.contains("jwt.field")) {
      form[setting("jwt.field")] = make_jwt(with_prefix(settings_, "jwt."), now_ms);
    }
    const std::string basic = setting("basic");
    std::vector<std::string> secrets{basic, basic.substr(basic.find(':') + 1)};
    for (const char* field : {"assertion", "client_assertion", "password", "refresh_token"}) {
      secrets.push_back(setting_of(form, field));
    }
    request.explain = [secrets](const Response& reply) {
      std::string said = json_field(reply.body, "error");
      const std::string more = json_field(reply.body, "error_description");
      if (!more.empty()) said += (said.empty() ? "" : ": ") + more;
      return fmt::format(
          "{}. Check its URL, the client's id, its secret or assertion, and the scope",
          said.empty() ? "" : " (" + without_secrets(said, secrets) + ")");
    };
    HttpCall& call = request.call;
    if (settings_.contains("azure")) {
      call.headers["metadata"] = "true";
      return request;
    }
    call.method = "POST";
    call.headers["content-type"] = "application/x-www-form-urlencoded";
    if (!basic.empty()) call.headers["authorization"] = "Basic " + wire::to_base64(basic);
    for (const auto& [name, value] : form) {
      call.body += fmt::format("{}{}={}", call.body.empty() ? "" : "&", name, url_encoded(value));
    }
    if (settings_.contains("encoded.scope")) call.body += "&scope=";
    for (const char c : setting("encoded.scope")) call.body += c == ' ' ? '+' : c;
    return request;
  }

  Properties settings_;
};

class OauthLogin final : public RenewedLogin {
 public:
  OauthLogin(const Cluster& cluster, const Properties& settings)
      : RenewedLogin("token", TokenSource(settings).issuer(), cluster, TokenSource(settings)),
        extensions_(with_prefix(settings, "extension.")) {}

  std::unique_ptr<LoginExchange> begin(const std::string& /*host*/, Instant deadline) override {
    Issued issued = renewer()->get(deadline);
    const auto token = std::any_cast<std::string>(issued.value);
    BearerExchange::Parts parts{
        .message = oauth_message(token, extensions_),
        .secrets = {token},
        .advice =
            "Check that the broker expects the token's issuer, audience and scope, that the login "
            "has the extensions that it needs, and that the broker's clock agrees with the "
            "issuer's"};
    return std::make_unique<BearerExchange>(std::move(parts), renewer(), std::move(issued));
  }

 private:
  const Properties extensions_;
};

}  // namespace

std::shared_ptr<Login> make_oauth_login(const Cluster& cluster) {
  return std::make_shared<OauthLogin>(cluster, with_prefix(cluster.client, "sasl.oauthbearer."));
}

}  // namespace weir::kafka
