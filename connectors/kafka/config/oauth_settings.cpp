#include "connectors/kafka/config/oauth_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "config/files.h"
#include "config/text.h"
#include "connectors/kafka/config/jaas.h"
#include "connectors/kafka/config/key_store.h"
#include "connectors/kafka/config/openssl.h"
#include "connectors/kafka/config/tls_settings.h"
#include "framework/api/http_client.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kOauthStart = "sasl.oauthbearer.";
constexpr const char* kJwtGrant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
constexpr const char* kJwtAssertionType = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
constexpr std::string_view kAzureMetadataUrl =
    "http://169.254.169.254/metadata/identity/oauth2/token";

// These make a Strimzi login whole, so that the environment adds nothing to it.
constexpr std::array kStrimziSecrets{"oauth.access.token",     "oauth.access.token.location",
                                     "oauth.refresh.token",    "oauth.refresh.token.location",
                                     "oauth.client.assertion", "oauth.client.assertion.location",
                                     "oauth.client.secret",    "oauth.password.grant.password"};
constexpr std::array kStrimziOthers{"oauth.token.endpoint.uri",
                                    "oauth.client.id",
                                    "oauth.client.assertion.type",
                                    "oauth.password.grant.username",
                                    "oauth.scope",
                                    "oauth.audience",
                                    "oauth.ssl.truststore.location",
                                    "oauth.ssl.truststore.certificates",
                                    "oauth.ssl.truststore.password",
                                    "oauth.ssl.endpoint.identification.algorithm"};

std::string oauth_key(std::string_view name) { return fmt::format("{}{}", kOauthStart, name); }

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

// librdkafka's lists: NAME=VALUE, with a separator between them.
Properties pairs_of(std::string_view text, char separator) {
  Properties pairs;
  for (const std::string& pair : split_list(text, separator)) {
    const std::size_t equals = pair.find('=');
    pairs[pair.substr(0, equals)] = equals == kNotFound ? "" : pair.substr(equals + 1);
  }
  return pairs;
}

class OauthTranslation {
 public:
  OauthTranslation(SettingReader& in, SettingReader& options) : in_(in), options_(options) {}

  Properties run(const std::string& handler) && {
    const std::string_view type = last_part(handler);
    const bool unsecured = type == "OAuthBearerUnsecuredLoginCallbackHandler";
    if (type == "JaasClientOauthLoginCallbackHandler") {
      strimzi();
    } else if (!type.empty() && !unsecured && type != "OAuthBearerLoginCallbackHandler") {
      in_.refuse(
          "sasl.login.callback.handler.class",
          "weir runs no Java, and knows only the handlers of Kafka, Strimzi and AWS. Have "
          "another program keep a token in a file, or serve it on loopback, and name that in "
          "sasl.oauthbearer.token.endpoint.url.");
    } else if (unsecured || (type.empty() && asks_for_unsecured_token())) {
      unsecured_token();
    } else {
      kafka();
    }
    if (to_lower(out_["url"]).starts_with("https:") && !out_.contains("ssl.ca.pem")) java_trust();
    Properties translated;
    for (const auto& [key, value] : out_) put_setting(translated, oauth_key(key), value);
    return translated;
  }

 private:
  std::string take(std::string_view name) { return in_.take(oauth_key(name)); }
  [[nodiscard]] bool has(std::string_view name) const { return in_.has(oauth_key(name)); }

  bool asks_for_unsecured_token() {
    return !with_prefix(options_.given(), "unsecuredLogin").empty() ||
           in_.take_flag("enable.sasl.oauthbearer.unsecure.jwt", false);
  }

  // What Kafka's tools trust a token server by, if the settings name nothing.
  void java_trust() {
    Properties store{
        {"ssl.truststore.location", java_property("javax.net.ssl.trustStore")},
        {"ssl.truststore.password", java_property("javax.net.ssl.trustStorePassword")}};
    SettingReader java = in_.nested(store, "javax.net.ssl.trustStore in KAFKA_OPTS");
    server_tls(java);
  }

  // Kafka's spelling and librdkafka's, which differ in a few names only.
  void kafka() {
    const std::string url_key = oauth_key("token.endpoint.url");
    extensions(options_, "extension_", options_.take_all("extension_"));
    extensions(in_, oauth_key("extensions"), pairs_of(take("extensions"), ','));
    const std::string retriever(last_part(take("jwt.retriever.class")));
    constexpr std::array<std::string_view, 5> kRetrievers{
        "", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever",
        "JwtBearerJwtRetriever"};
    if (std::ranges::count(kRetrievers, retriever) == 0) {
      in_.refuse(oauth_key("jwt.retriever.class"),
                 "weir runs no Java, and knows only Kafka's own.");
    }
    std::string url = in_.take(url_key);
    if (const std::string file = path_of_file_url(url); file != url) {
      out_["token.file"] = file;
      out_["token"] = token_in_file(in_, url_key, file);
      return;
    }
    if (const std::string type = to_lower(take("metadata.authentication.type"));
        !type.empty() && type != "none") {
      url = azure(type, url);
    }
    server(in_, url_key, url);
    kafka_tls();
    if (out_.contains("azure")) return;

    const bool encode = in_.take_flag(oauth_key("header.urlencode"), false);
    const auto either = [&](std::initializer_list<std::string_view> names, const char* option) {
      std::string value;
      for (const std::string_view name : names) value = value.empty() ? take(name) : value;
      return std::string(trim(value.empty() ? options_.take(option) : value));
    };
    const std::string scope = either({"scope"}, "scope");
    if (retriever == "JwtBearerJwtRetriever" || take("grant.type") == kJwtGrant) {
      out_["form.grant_type"] = kJwtGrant;
      out_["form.scope"] = scope;
      return assertion("assertion");
    }
    out_["form.grant_type"] = "client_credentials";
    out_[encode ? "form.scope" : "encoded.scope"] = scope;
    const std::string id = either({"client.credentials.client.id", "client.id"}, "clientId");
    const std::string secret =
        either({"client.credentials.client.secret", "client.secret"}, "clientSecret");
    if (secret.empty() && !with_prefix(in_.given(), oauth_key("assertion.")).empty()) {
      out_["form.client_id"] = id;
      out_["form.client_assertion_type"] = kJwtAssertionType;
      return assertion("client_assertion");
    }
    if (id.empty() || secret.empty()) {
      in_.refuse(oauth_key(id.empty() ? "client.credentials.client.id"
                                      : "client.credentials.client.secret"),
                 fmt::format("the token server needs it. Give it here, or as the JAAS option {}.",
                             id.empty() ? "clientId" : "clientSecret"));
    }
    out_["basic"] = encode ? url_encoded(id) + ':' + url_encoded(secret) : id + ':' + secret;
  }

  // As in Kafka, the brokers' trust store and certificate are not the token server's.
  void kafka_tls() {
    Properties https{{"ssl.ca.location", in_.take("https.ca.location")},
                     {"ssl.ca.pem", in_.take("https.ca.pem")}};
    SettingReader librdkafka = in_.nested(https, "https.ca");
    server_tls(librdkafka);
    server_tls(options_);
  }

  std::string azure(const std::string& type, const std::string& url) {
    if (type != "azure_imds") {
      in_.refuse(oauth_key("metadata.authentication.type"), "it must be none or azure_imds.");
    }
    out_["azure"] = "true";
    const std::string query = pairs_of(take("config"), ',')["query"];
    if (url.empty() && query.empty()) {
      in_.refuse(oauth_key("config"), "azure_imds needs query=api-version=...&resource=... here.");
    }
    return url.empty() ? fmt::format("{}?{}", kAzureMetadataUrl, query) : url;
  }

  void assertion(const std::string& field) {
    if (has("assertion.file")) {
      const std::string file = take("assertion.file");
      out_["form." + field] = token_in_file(in_, oauth_key("assertion.file"), file);
      return;
    }
    const std::string algorithm = signing_key();
    nlohmann::json made{{"header", nlohmann::json::object()},
                        {"payload", nlohmann::json::object()}};
    for (const std::string claim : {"aud", "iss", "sub"}) {
      const std::string value = take("assertion.claim." + claim);
      if (!value.empty()) made["payload"][claim] = value;
    }
    for (const std::string_view name : {"assertion.template.file", "assertion.jwt.template.file"}) {
      if (!has(name)) continue;
      const std::string file = take(name);
      const auto given =
          nlohmann::json::parse(decode_text(in_.read(oauth_key(name), file), file), nullptr, false);
      for (const char* part : {"header", "payload"}) {
        if (!given.is_object() || (given.contains(part) && !given[part].is_object())) {
          in_.refuse(
              oauth_key(name),
              fmt::format(R"({} must be JSON, as {{"header": {{}}, "payload": {{}}}}.)", file));
        }
        if (given.contains(part)) made[part].update(given[part]);
      }
    }
    made["header"]["alg"] = algorithm;
    set_template(made, in_.take_seconds(oauth_key("assertion.claim.exp.seconds"), 300));
    out_["jwt.backdated"] =
        std::to_string(in_.take_seconds(oauth_key("assertion.claim.nbf.seconds"), 60));
    if (in_.take_flag(oauth_key("assertion.claim.jti.include"), false)) out_["jwt.jti"] = "true";
    out_["jwt.field"] = field;
  }

  // Returns the algorithm.
  std::string signing_key() {
    const std::string key =
        oauth_key(has("assertion.private.key.pem") ? "assertion.private.key.pem"
                                                   : "assertion.private.key.file");
    const std::string value = in_.take(key);
    if (value.empty()) {
      in_.refuse(key, "an assertion needs a key. Give this, or sasl.oauthbearer.assertion.file.");
    }
    const std::string bytes = key.ends_with(".pem") ? value : in_.read(key, value);
    const auto parsed = read_signing_key(bytes, take("assertion.private.key.passphrase"));
    if (!parsed) {
      in_.refuse(key,
                 "it holds no private key, or sasl.oauthbearer.assertion.private.key.passphrase is "
                 "missing or wrong.");
    }
    out_["jwt.key"] = openssl::to_pem(parsed);
    const bool curve =
        EVP_PKEY_is_a(parsed.get(), "EC") == 1 && EVP_PKEY_get_bits(parsed.get()) == 256;
    if (!curve && EVP_PKEY_is_a(parsed.get(), "RSA") != 1) {
      in_.refuse(key, "it must be an RSA key, or one on the curve P-256.");
    }
    std::string algorithm = curve ? "ES256" : "RS256";
    if (has("assertion.algorithm") &&
        to_lower(take("assertion.algorithm")) != to_lower(algorithm)) {
      in_.refuse(oauth_key("assertion.algorithm"), fmt::format("this key needs {}.", algorithm));
    }
    return algorithm;
  }

  void set_template(nlohmann::json made, std::int64_t seconds) {
    made["header"]["typ"] = "JWT";
    out_["jwt.template"] = made.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    out_["jwt.seconds"] = std::to_string(seconds);
  }

  // What a broker takes by default, for development only.
  void unsecured_token() {
    nlohmann::json made{{"header", {{"alg", "none"}}}, {"payload", nlohmann::json::object()}};
    const std::string principal = pairs_of(take("config"), ' ')["principal"];
    if (!principal.empty()) made["payload"]["sub"] = principal;
    for (const auto& [name, value] : options_.take_all("unsecuredLoginStringClaim_")) {
      made["payload"][name] = value;
    }
    for (const auto& [name, value] : options_.take_all("unsecuredLoginNumberClaim_")) {
      made["payload"][name] = to_number(value).value_or(0);
    }
    // A list's first character is its separator.
    for (const auto& [name, value] : options_.take_all("unsecuredLoginListClaim_")) {
      if (!value.empty()) made["payload"][name] = split_list(value, value[0]);
    }
    if (made["payload"].empty()) options_.refuse("unsecuredLoginStringClaim_sub", "it is not set.");
    set_template(made, options_.take_seconds("unsecuredLoginLifetimeSeconds", 3600));
    extensions(options_, "unsecuredLoginExtension_", options_.take_all("unsecuredLoginExtension_"));
  }

  void strimzi() {
    if (std::ranges::none_of(kStrimziSecrets, [&](auto key) { return options_.has(key); })) {
      for (const char* key : kStrimziSecrets) from_environment(key);
      for (const char* key : kStrimziOthers) from_environment(key);
    }
    extensions(options_, "oauth.sasl.extension.", options_.take_all("oauth.sasl.extension."));
    out_["token.file"] = setting_of(options_.given(), "oauth.access.token.location");
    if (!(out_["token"] = strimzi_token("oauth.access.token")).empty()) return;

    server(options_, "oauth.token.endpoint.uri", options_.take("oauth.token.endpoint.uri"));
    Properties stripped = with_prefix(options_.given(), "oauth.");
    SettingReader tls = options_.nested(stripped, "oauth");
    server_tls(tls);
    const std::string id = options_.take("oauth.client.id");
    const std::string secret = options_.take("oauth.client.secret");
    if (id.empty()) options_.refuse("oauth.client.id", "the token server needs it.");
    out_[secret.empty() ? "form.client_id" : "basic"] = secret.empty() ? id : id + ':' + secret;
    out_["form.scope"] = options_.take("oauth.scope");
    out_["form.audience"] = options_.take("oauth.audience");
    out_["form.grant_type"] = "client_credentials";
    if (!(out_["form.refresh_token"] = strimzi_token("oauth.refresh.token")).empty()) {
      out_["form.grant_type"] = "refresh_token";
    } else if (!(out_["form.username"] = options_.take("oauth.password.grant.username")).empty()) {
      out_["form.grant_type"] = "password";
      if ((out_["form.password"] = options_.take("oauth.password.grant.password")).empty()) {
        options_.refuse("oauth.password.grant.password", "the user name needs it.");
      }
    } else if (secret.empty()) {
      if ((out_["form.client_assertion"] = strimzi_token("oauth.client.assertion")).empty()) {
        options_.refuse("oauth.client.secret",
                        "it is not set, nor is an assertion, a token or a user's password.");
      }
      const std::string type = options_.take("oauth.client.assertion.type");
      out_["form.client_assertion_type"] = type.empty() ? kJwtAssertionType : type;
    }
  }

  void from_environment(const std::string& key) {
    std::string name = key;
    for (char& c : name) c = c == '.' ? '_' : static_cast<char>(std::toupper(c));
    if (const char* value = std::getenv(name.c_str())) options_.given().emplace(key, value);
  }

  std::string strimzi_token(const std::string& key) {
    const std::string file_key = key + ".location";
    if (options_.has(file_key)) return token_in_file(options_, file_key, options_.take(file_key));
    return options_.take(key);
  }

  static std::string token_in_file(SettingReader& reader, const std::string& key,
                                   const std::string& file) {
    const std::string bytes = reader.read(key, file);
    std::string token(trim(reader.about(key, file, [&] { return decode_text(bytes, file); })));
    if (!is_bearer_token(token)) {
      reader.refuse(key, fmt::format("{} must hold a token, and nothing else.", file));
    }
    return token;
  }

  void server(const SettingReader& reader, const std::string& key, const std::string& url) {
    if (url.empty()) reader.refuse(key, "OAUTHBEARER needs the URL of a token server, or a token.");
    if (!parse_http_url(url)) reader.refuse(key, "it must be an https:// or http:// URL.");
    out_["url"] = url;
  }

  void server_tls(SettingReader& reader) {
    const Properties tls = take_tls_settings(reader);
    if (tls.contains("ssl.ca.location") && tls.at("ssl.ca.location") != "probe") {
      reader.refuse("ssl.ca.location", "a token server's authorities must be in one file.");
    }
    out_ = overlay(std::move(out_), tls);
  }

  // RFC 7628 allows no other characters, and these keep a value from adding to the message.
  void extensions(const SettingReader& reader, std::string_view key, const Properties& given) {
    for (const auto& [name, value] : given) {
      const bool letters = std::ranges::all_of(name, [](unsigned char c) { return isalpha(c); });
      const bool text = std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; });
      if (!letters || !text || name.empty() || name == "auth" || value.empty()) {
        reader.refuse(key, "an extension needs a name of letters only, and a value of ASCII text.");
      }
      out_["extension." + name] = value;
    }
  }

  SettingReader& in_;
  SettingReader& options_;
  Properties out_;
};

}  // namespace

Properties take_oauth_settings(SettingReader& in, SettingReader& options,
                               const std::string& handler) {
  return OauthTranslation(in, options).run(handler);
}

bool is_bearer_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

std::string url_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = isalnum(byte) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string path_of_file_url(const std::string& text) {
  if (!to_lower(text).starts_with("file:")) return text;
  return text.substr(text.substr(5).starts_with("///") ? 7 : 5);
}

}  // namespace weir::kafka
