#include "connectors/kafka/config/security_settings.h"

#include <algorithm>

#include "config/placeholders.h"
#include "config/text.h"
#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/config/sasl_settings.h"
#include "connectors/kafka/config/security_source.h"
#include "connectors/kafka/config/tls_settings.h"

namespace weir::kafka {

Properties translate_security_settings(Properties& given, std::string_view prefix,
                                       Properties& files) {
  SettingReader in(given, std::string(prefix), files);
  const std::string protocol = to_lower(in.take("security.protocol"));
  const bool tls = protocol == "ssl" || protocol == "sasl_ssl";
  const bool sasl = protocol == "sasl_plaintext" || protocol == "sasl_ssl";
  if (!tls && !sasl && !protocol.empty() && protocol != "plaintext") {
    in.refuse("security.protocol",
              "it must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, with no quotes.");
  }
  if (protocol.empty() && has_sasl_login(in)) {
    in.refuse("security.protocol",
              "it is not set, so the SASL login would go unused. Set it to SASL_SSL or "
              "SASL_PLAINTEXT, or to PLAINTEXT for no login.");
  }
  Properties out = sasl ? take_sasl_settings(in) : Properties();
  drop_sasl_settings(in);
  put_setting(out, "security.protocol", protocol);
  // With no protocol, kafkassl:// may yet turn TLS on.
  if (tls || protocol.empty()) return overlay(std::move(out), take_tls_settings(in));
  in.take_all("ssl.");
  return out;
}

Properties take_security_settings(Properties& given, std::string_view prefix) {
  const SecuritySource source{
      .label = std::string(prefix), .prefix = std::string(prefix), .given = only_security(given)};
  Properties files;
  Properties translated = translate_security_settings(given, prefix, files);
  if (!std::ranges::all_of(files, can_read_again, &Properties::value_type::first)) {
    translated[kFromPipeKey] = "true";
  }
  if (!files.empty() || source.has_placeholders()) source.attach_to(translated);
  return translated;
}

}  // namespace weir::kafka
