#include "connectors/kafka/config/sasl_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <mutex>

#include "config/files.h"
#include "config/text.h"
#include "connectors/kafka/config/jaas.h"
#include "connectors/kafka/config/oauth_settings.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kJaasLineKey = "sasl.jaas.config";
constexpr std::string_view kJaasFileKey = "sasl.jaas.file";
constexpr std::string_view kLoginHandlerKey = "sasl.login.callback.handler.class";

struct Mechanism {
  std::string_view name;
  std::string_view module;
};

constexpr std::array kMechanisms{Mechanism{"PLAIN", "PlainLoginModule"},
                                 Mechanism{"SCRAM-SHA-256", "ScramLoginModule"},
                                 Mechanism{"SCRAM-SHA-512", "ScramLoginModule"},
                                 Mechanism{"OAUTHBEARER", "OAuthBearerLoginModule"},
                                 Mechanism{"AWS_MSK_IAM", "IAMLoginModule"},
                                 Mechanism{"GSSAPI", "Krb5LoginModule"}};

constexpr std::string_view kOfferedMechanisms =
    "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, AWS_MSK_IAM or GSSAPI";

// The modules of the line, or else of the file's KafkaClient entry, and the key to name in errors.
struct JaasModules {
  std::vector<JaasLogin> modules;
  std::string key{kJaasLineKey};
};

JaasModules take_jaas(SettingReader& in) {
  if (in.has(kJaasLineKey)) {
    return {{in.about(kJaasLineKey, "", [&] { return parse_jaas(in.take(kJaasLineKey)); })}};
  }
  JaasModules found{.key = std::string(kJaasFileKey)};
  std::string file = in.take(kJaasFileKey);
  // Settings with a login in librdkafka's spelling are not meant for the environment's file.
  const bool complete = in.has("sasl.username") || in.has("sasl.kerberos.keytab") ||
                        in.has("sasl.kerberos.principal") || in.has("sasl.oauthbearer.method");
  if (file.empty() && !complete) {
    file = java_property("java.security.auth.login.config");
    found.key = "java.security.auth.login.config in KAFKA_OPTS";
  }
  if (file.empty()) return {};
  file = path_of_file_url(file);
  const std::string bytes = in.read(found.key, file);
  found.modules = in.about(
      found.key, file, [&] { return parse_jaas_file(decode_text(bytes, file), "KafkaClient"); });
  return found;
}

Properties take_password(SettingReader& in, Properties options, const std::string& mechanism,
                         std::string_view key) {
  if (to_lower(options["tokenauth"]) == "true") {
    in.refuse(key, "weir does not offer delegation tokens (tokenauth). Use a SCRAM user.");
  }
  Properties out;
  for (const std::string part : {"username", "password"}) {
    std::string value = in.take("sasl." + part);
    if (value.empty()) value = options[part];
    if (value.empty()) {
      in.refuse(key,
                fmt::format("{0} needs a {1}. Give it here, or as sasl.{1}.", mechanism, part));
    }
    out["sasl." + part] = value;
  }
  return out;
}

Properties take_aws(SettingReader& options) {
  Properties out{{"sasl.aws.enabled", "true"}};
  if (!options.take_flag("awsAddDefaultProviders", true)) {
    if (!options.has("awsProfileName") && !options.has("awsRoleArn")) {
      options.refuse("awsAddDefaultProviders", "false needs awsProfileName or awsRoleArn.");
    }
    out["sasl.aws.AddDefaultProviders"] = "false";
  }
  if (options.has("awsRoleAccessKeyId") != options.has("awsRoleSecretAccessKey")) {
    options.refuse("awsRoleAccessKeyId", "it goes with awsRoleSecretAccessKey. Set both.");
  }
  for (const auto& [name, value] : options.take_all("aws")) {
    put_setting(out, "sasl.aws." + name, value);
  }
  return out;
}

// MIT's library has one krb5.conf for the process. Settings are first read before it has threads.
void use_krb5_conf_of_java() {
  static std::once_flag once;
  std::call_once(once, [] {
    const std::string file = java_property("java.security.krb5.conf");
    if (!file.empty()) setenv("KRB5_CONFIG", file.c_str(), 1);
  });
}

Properties take_kerberos(SettingReader& in, SettingReader& options, bool has_module) {
  constexpr std::string_view kServiceKey = "sasl.kerberos.service.name";
  Properties out;
  const std::string service = in.take(kServiceKey);
  const std::string jaas_service = options.take("serviceName");
  if (!service.empty() && !jaas_service.empty() && service != jaas_service) {
    in.refuse(kServiceKey, "it differs from the JAAS option serviceName. Remove one.");
  }
  out[std::string(kServiceKey)] = "kafka";
  put_setting(out, kServiceKey, service.empty() ? jaas_service : service);

  std::string principal = in.take("sasl.kerberos.principal");
  std::string keytab = in.take("sasl.kerberos.keytab");
  bool use_keytab = !keytab.empty();
  bool use_cache = !use_keytab;
  if (has_module) {
    use_keytab = options.take_flag("useKeyTab", false);
    use_cache = options.take_flag("useTicketCache", false);
    principal = options.take("principal");
    keytab = options.take("keyTab");
    if (!use_keytab && !use_cache) {
      options.refuse("useKeyTab", "weir asks for no password. Set this or useTicketCache to true.");
    }
    if (use_cache && principal.empty()) use_keytab = false;  // The cache names the principal.
    if (use_keytab && principal.empty()) options.refuse("principal", "a keytab needs one.");
  }
  if (use_keytab && !keytab.empty()) {
    keytab = path_of_file_url(keytab);
    if (!use_cache)
      (has_module ? options : in).read(has_module ? "keyTab" : "sasl.kerberos.keytab", keytab);
  }
  if (use_keytab) out["sasl.kerberos.keytab"] = keytab.empty() ? "" : "FILE:" + keytab;
  if (use_cache) out["sasl.kerberos.ticket.cache"] = options.take("ticketCache");
  put_setting(out, "sasl.kerberos.principal", principal);
  return out;
}

std::string take_mechanism(SettingReader& in) {
  std::string name = in.take_first({"sasl.mechanism", "sasl.mechanisms"});
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return name;
}

}  // namespace

bool has_sasl_login(const SettingReader& in) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{kJaasLineKey, kJaasFileKey, "sasl.password",
                                              "sasl.kerberos.keytab",
                                              "sasl.oauthbearer.token.endpoint.url"},
      [&](std::string_view key) { return in.has(key); });
}

Properties take_sasl_settings(SettingReader& in) {
  use_krb5_conf_of_java();  // For any mechanism, since a reload may change it to GSSAPI.
  const std::string named = take_mechanism(in);
  const std::string name = named.empty() ? "GSSAPI" : named;
  const auto* mechanism = std::ranges::find(kMechanisms, name, &Mechanism::name);
  if (mechanism == kMechanisms.end()) {
    in.refuse("sasl.mechanism",
              fmt::format("weir does not offer this mechanism. Use {}.", kOfferedMechanisms));
  }
  const bool password = name == "PLAIN" || name.starts_with("SCRAM");
  JaasModules jaas = take_jaas(in);
  // PLAIN and SCRAM take each other's module, as in Kafka.
  const auto module = std::ranges::find_if(jaas.modules, [&](const JaasLogin& each) {
    return each.module.ends_with(mechanism->module) ||
           (password && (each.module.ends_with("PlainLoginModule") ||
                         each.module.ends_with("ScramLoginModule")));
  });
  const bool has_module = module != jaas.modules.end();
  if (named.empty() && !has_module &&
      (!jaas.modules.empty() || with_prefix(in.given(), "sasl.kerberos.").empty())) {
    in.refuse("sasl.mechanism",
              fmt::format("it is not set, which means GSSAPI, but there is no Kerberos login. Set "
                          "it to {}.",
                          kOfferedMechanisms));
  }
  if (!has_module && !jaas.modules.empty()) {
    in.refuse(jaas.key, fmt::format("{} needs the login module {}.", name, mechanism->module));
  }
  Properties given_options = has_module ? std::move(module->options) : Properties();
  SettingReader options = in.nested(given_options, jaas.key);
  const std::string handler = in.take(kLoginHandlerKey);

  Properties out;
  if (password) {
    out = take_password(in, given_options, name, jaas.key);
  } else if (name == "GSSAPI") {
    out = take_kerberos(in, options, has_module);
  } else if (name == "AWS_MSK_IAM" || handler.ends_with("IAMOAuthBearerLoginCallbackHandler")) {
    out = take_aws(options);
  } else {
    out = take_oauth_settings(in, options, handler);
  }
  out["sasl.mechanism"] = name;
  return out;
}

void drop_sasl_settings(SettingReader& in) {
  in.take_first({"sasl.mechanism", "sasl.mechanisms", kJaasLineKey, kJaasFileKey, "sasl.username",
                 "sasl.password", "https.ca.location", "https.ca.pem",
                 "enable.sasl.oauthbearer.unsecure.jwt"});
}

}  // namespace weir::kafka
