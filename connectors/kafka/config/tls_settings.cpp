#include "connectors/kafka/config/tls_settings.h"

#include <fmt/format.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include "config/text.h"
#include "connectors/kafka/config/key_store.h"

namespace weir::kafka {
namespace {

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

// The file that a setting names; empty if its value is the store itself.
std::string store_file(std::string_view key, const std::string& value) {
  return key.ends_with(".location") && SettingReader::is_like_a_path(value) ? value : "";
}

void take_trust(SettingReader& in, Properties& out) {
  const StorePasswords passwords{.store = in.take("ssl.truststore.password")};
  if (const std::string folder = setting_of(in.given(), "ssl.ca.location");
      folder == "probe" || is_directory(folder)) {
    out["ssl.ca.location"] = in.take("ssl.ca.location");
  }
  std::string trusted;
  for (const std::string_view key : {"ssl.truststore.location", "ssl.truststore.certificates",
                                     "ssl.ca.location", "ssl.ca.pem"}) {
    const std::string value = in.take(key);
    if (value.empty()) continue;
    const std::string file = store_file(key, value);
    const std::string bytes = file.empty() ? value : in.read(key, file);
    const std::string found = in.about(key, file, [&] {
      return read_key_store(bytes, StoreUse::kTrust, passwords, file).trusted;
    });
    if (found.empty()) in.refuse(key, "it holds no certificate. Give the server's authority.");
    trusted += found;
  }
  put_setting(out, "ssl.ca.pem", trusted);
}

void take_identity(SettingReader& in, Properties& out) {
  const StorePasswords passwords{in.take("ssl.keystore.password"), in.take("ssl.key.password")};
  // Either one store, or a key and its certificates as separate pieces of PEM.
  std::vector<std::string_view> keys;
  std::string bytes;
  std::string file;
  for (const std::string_view key :
       {"ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain",
        "ssl.key.location", "ssl.key.pem", "ssl.certificate.location", "ssl.certificate.pem"}) {
    if (!in.has(key)) continue;
    keys.push_back(key);
    const std::string value = in.take(key);
    file = store_file(key, value);
    bytes += file.empty() ? value : in.read(key, file);
  }
  if (keys.empty()) return;
  const std::string names = fmt::format("{}", fmt::join(keys, " and "));
  const KeyStore store = in.about(names, keys.size() == 1 ? file : "", [&] {
    return read_key_store(bytes, StoreUse::kIdentity, passwords, file);
  });
  // Java takes a key store with no key, often the trust store again, for "no certificate".
  if (store.key.empty() && names == "ssl.keystore.location") return;
  if (store.key.empty()) in.refuse(names, "there is no private key. Give it too, as PEM.");
  if (store.chain.empty()) {
    in.refuse(names, "no certificate belongs to the private key. Give its own.");
  }
  out["ssl.key.pem"] = store.key;
  out["ssl.certificate.pem"] = store.chain;
}

void take_tls_options(SettingReader& in, Properties& out) {
  constexpr const char* kHostCheck = "ssl.endpoint.identification.algorithm";
  if (in.given().contains(kHostCheck)) {
    const std::string check = to_lower(in.take(kHostCheck));
    const bool off = check.empty() || check == "none" || check == "\"\"";
    if (!off && check != "https") in.refuse(kHostCheck, "it must be https, or empty for no check.");
    out[kHostCheck] = off ? "none" : "https";
  }
  constexpr const char* kVerify = "enable.ssl.certificate.verification";
  if (in.has(kVerify)) out[kVerify] = in.take_flag(kVerify, true) ? "true" : "false";
  put_setting(out, "ssl.cipher.suites", openssl_cipher_list(in.take("ssl.cipher.suites")));
  for (const char* key : {"ssl.crl.location", "ssl.curves.list", "ssl.sigalgs.list"}) {
    put_setting(out, key, in.take(key));
  }
  // So that a change to it is noticed.
  if (const auto revoked = out.find("ssl.crl.location"); revoked != out.end()) {
    in.read(revoked->first, revoked->second);
  }
}

}  // namespace

Properties take_tls_settings(SettingReader& in) {
  Properties out;
  take_trust(in, out);
  take_identity(in, out);
  take_tls_options(in, out);
  return out;
}

}  // namespace weir::kafka
