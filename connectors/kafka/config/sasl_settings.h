#pragma once

#include "connectors/kafka/config/setting_reader.h"

namespace weir::kafka {

// Whether the settings hold a login, whatever their protocol is.
[[nodiscard]] bool has_sasl_login(const SettingReader& in);

// Takes a login in any spelling, and gives sasl.mechanism with one of these:
//   sasl.username, sasl.password
//   sasl.oauthbearer.*, as in oauth_settings.h
//   sasl.aws.enabled, and sasl.aws.NAME for each JAAS option awsNAME
//   sasl.kerberos.service.name and .principal, with .keytab, .ticket.cache or both, where an empty
//   one is the default of the system
[[nodiscard]] Properties take_sasl_settings(SettingReader& in);

// Drops the settings of the logins that are not in use.
void drop_sasl_settings(SettingReader& in);

}  // namespace weir::kafka
