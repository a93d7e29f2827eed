#include "connectors/kafka/config/security_settings.h"

#include <fmt/format.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>

#include "config/files.h"
#include "config/text.h"
#include "connectors/kafka/config/jaas.h"
#include "connectors/kafka/config/key_store.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kMechanisms = "Use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or mutual TLS";

bool is_directory(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// Java lists suites by their standard names, and OpenSSL by its own. TLS 1.3's are not chosen here.
std::string openssl_cipher_list(const std::string& suites) {
  if (!suites.starts_with("TLS_")) return suites;
  std::vector<std::string> names;
  for (const std::string& suite : split_list(suites)) {
    const std::string name = OPENSSL_cipher_name(suite.c_str());
    if (name != "(NONE)" && name != suite) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, ":"));
}

class Translation {
 public:
  Translation(Properties& given, std::string_view prefix) : given_(given), prefix_(prefix) {}

  Properties run() && {
    const std::string protocol = to_lower(take("security.protocol"));
    const bool tls = protocol == "ssl" || protocol == "sasl_ssl";
    const bool sasl = protocol == "sasl_plaintext" || protocol == "sasl_ssl";
    if (!tls && !sasl && !protocol.empty() && protocol != "plaintext") {
      refuse("security.protocol",
             "it must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, with no quotes.");
    }
    put("security.protocol", protocol);
    if (protocol.empty() && (has("sasl.jaas.config") || has("sasl.password"))) {
      refuse("security.protocol",
             "it is not set, so the SASL login would go unused. Set it to SASL_SSL or "
             "SASL_PLAINTEXT, or to PLAINTEXT for no login.");
    }
    if (sasl) login();
    // With no protocol, kafkassl:// may yet turn TLS on.
    if (tls || protocol.empty()) {
      trust();
      identity();
      tls_options();
    } else {
      std::erase_if(given_, [](const auto& entry) { return entry.first.starts_with("ssl."); });
    }
    for (const char* key : {"sasl.mechanism", "sasl.mechanisms", "sasl.jaas.config",
                            "sasl.username", "sasl.password"}) {
      take(key);
    }
    return std::move(out_);
  }

 private:
  void login() {
    std::string mechanism = take(has("sasl.mechanism") ? "sasl.mechanism" : "sasl.mechanisms");
    for (char& c : mechanism) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    if (mechanism.empty()) {
      refuse("sasl.mechanism",
             fmt::format("it is not set, which means GSSAPI, and weir does not offer that. {}.",
                         kMechanisms));
    }
    if (mechanism != "PLAIN" && mechanism != "SCRAM-SHA-256" && mechanism != "SCRAM-SHA-512") {
      const bool known =
          mechanism == "GSSAPI" || mechanism == "OAUTHBEARER" || mechanism == "AWS_MSK_IAM";
      refuse("sasl.mechanism", fmt::format("weir does not offer {}. {}.",
                                           known ? mechanism : "this mechanism", kMechanisms));
    }
    put("sasl.mechanism", mechanism);
    Properties account{{"username", take("sasl.username")}, {"password", take("sasl.password")}};
    if (has("sasl.jaas.config")) {
      for (const auto& [key, value] : jaas_options()) {
        if (account[key].empty()) account[key] = value;
      }
    }
    for (const std::string part : {"username", "password"}) {
      if (account[part].empty()) {
        refuse("sasl.jaas.config",
               fmt::format("{0} needs a {1}. Give it here, or as sasl.{1}.", mechanism, part));
      }
      put("sasl." + part, account[part]);
    }
  }

  Properties jaas_options() {
    constexpr std::string_view kKey = "sasl.jaas.config";
    JaasLogin login = about(kKey, "", [&] { return parse_jaas(take(kKey)); });
    if (!login.module.ends_with("PlainLoginModule") &&
        !login.module.ends_with("ScramLoginModule")) {
      refuse(kKey, "weir offers only the login modules PlainLoginModule and ScramLoginModule.");
    }
    if (to_lower(login.options["tokenauth"]) == "true") {
      refuse(kKey, "weir does not offer delegation tokens (tokenauth). Use a SCRAM user.");
    }
    return std::move(login.options);
  }

  void trust() {
    const StorePasswords passwords{.store = take("ssl.truststore.password")};
    if (const auto folder = given_.find("ssl.ca.location");
        folder != given_.end() && (folder->second == "probe" || is_directory(folder->second))) {
      put("ssl.ca.location", take("ssl.ca.location"));
    }
    std::string trusted;
    for (const std::string_view key : {"ssl.truststore.location", "ssl.truststore.certificates",
                                       "ssl.ca.location", "ssl.ca.pem"}) {
      const std::string value = take(key);
      if (value.empty()) continue;
      const std::string found = about(key, value, [&] {
        return read_key_store(content(key, value), StoreUse::kTrust, passwords, value).trusted;
      });
      if (found.empty()) refuse(key, "it holds no certificate. Give the broker's root authority.");
      trusted += found;
    }
    put("ssl.ca.pem", trusted);
  }

  void identity() {
    const StorePasswords passwords{take("ssl.keystore.password"), take("ssl.key.password")};
    // Either one store, or a key and its certificates as separate pieces of PEM.
    std::vector<std::string_view> keys;
    std::string bytes;
    std::string value;
    for (const std::string_view key :
         {"ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain",
          "ssl.key.location", "ssl.key.pem", "ssl.certificate.location", "ssl.certificate.pem"}) {
      if (!has(key)) continue;
      keys.push_back(key);
      value = take(key);
      bytes += about(key, value, [&] { return content(key, value); });
    }
    if (keys.empty()) return;
    const std::string names = fmt::format("{}", fmt::join(keys, " and "));
    const KeyStore store = about(names, keys.size() == 1 ? value : "", [&] {
      return read_key_store(bytes, StoreUse::kIdentity, passwords, value);
    });
    // Java takes a key store with no key, often the trust store again, for "no certificate".
    if (store.key.empty() && names == "ssl.keystore.location") return;
    if (store.key.empty()) refuse(names, "there is no private key. Give it too, as PEM.");
    if (store.chain.empty())
      refuse(names, "no certificate belongs to the private key. Give its own.");
    put("ssl.key.pem", store.key);
    put("ssl.certificate.pem", store.chain);
  }

  void tls_options() {
    constexpr std::string_view kHostCheck = "ssl.endpoint.identification.algorithm";
    if (given_.contains(kHostCheck)) {
      const std::string check = to_lower(take(kHostCheck));
      const bool off = check.empty() || check == "none" || check == "\"\"";
      if (!off && check != "https") refuse(kHostCheck, "it must be https, or empty for no check.");
      put(kHostCheck, off ? "none" : "https");
    }
    constexpr std::string_view kVerify = "enable.ssl.certificate.verification";
    const std::string verify = to_lower(take(kVerify));
    if (!verify.empty() && verify != "true" && verify != "false") {
      refuse(kVerify, "it must be true or false.");
    }
    put(kVerify, verify);
    put("ssl.cipher.suites", openssl_cipher_list(take("ssl.cipher.suites")));
  }

  // A store pasted in place of its path must not be quoted as one.
  static bool is_path(std::string_view key, std::string_view value) {
    constexpr std::size_t kLongestPath = 1000;
    return key.ends_with(".location") && value.size() <= kLongestPath &&
           value.find("-----BEGIN") == std::string_view::npos;
  }

  static std::string content(std::string_view key, const std::string& value) {
    return is_path(key, value) ? read_file(value) : value;
  }

  // Gives an InputError of `read` the name of the setting, and of the file if there is one.
  template <typename Read>
  std::invoke_result_t<Read> about(std::string_view key, std::string_view value, Read read) const {
    try {
      return read();
    } catch (const InputError& error) {
      const std::string_view cause = error.what();
      const bool add_path = is_path(key, value) && cause.find(value) == std::string_view::npos;
      refuse(key, add_path ? fmt::format("{}: {}", value, cause) : std::string(cause));
    }
  }

  [[nodiscard]] bool has(std::string_view key) const {
    const auto found = given_.find(key);
    return found != given_.end() && !found->second.empty();
  }

  std::string take(std::string_view key) {
    auto entry = given_.extract(std::string(key));
    return entry ? std::move(entry.mapped()) : "";
  }

  void put(std::string_view key, const std::string& value) {
    if (!value.empty()) out_[std::string(key)] = value;
  }

  [[noreturn]] void refuse(std::string_view key, std::string_view cause) const {
    throw InputError(fmt::format("{}{}: {}", prefix_, key, cause));
  }

  Properties& given_;
  std::string_view prefix_;
  Properties out_;
};

}  // namespace

Properties take_security_settings(Properties& given, std::string_view prefix) {
  return Translation(given, prefix).run();
}

}  // namespace weir::kafka
