#pragma once

#include "connectors/kafka/config/setting_reader.h"

namespace weir::kafka {

// Takes an OAUTHBEARER login in the spelling of Kafka, Strimzi or librdkafka. `options` are those
// of the JAAS module, and `handler` is the class of its callback handler. The result has these
// keys, under sasl.oauthbearer.:
//   token, token.file   a ready token, and where it is from
//   url                 the token server; with `azure`, Azure's metadata service
//   basic               ID:SECRET
//   form.NAME           a field of the request
//   encoded.scope       the scope, which Kafka and librdkafka send as it is written
//   jwt.*               a JWT that weir makes: template, key, seconds, backdated, jti, and the
//                       field of the request that takes it. With no `url` it is the token
//   extension.NAME
//   ssl.*               as in tls_settings.h, for the token server
[[nodiscard]] Properties take_oauth_settings(SettingReader& in, SettingReader& options,
                                             const std::string& handler);

// Whether it can be sent as a bearer token (RFC 6750).
[[nodiscard]] bool is_bearer_token(std::string_view text);

// All but letters, digits and -._~ as %XX.
[[nodiscard]] std::string url_encoded(std::string_view text);

// The path in a file: URL. Any other text is returned as it is.
[[nodiscard]] std::string path_of_file_url(const std::string& text);

}  // namespace weir::kafka
