#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include <simdjson.h>

#include "connectors/balancer/import/facts.h"
#include "connectors/balancer/import/sections.h"
#include "connectors/balancer/model/snapshot.h"

// Checked access to simdjson's DOM. Telling a file's kind needs a look ahead, which the one-pass
// reader of snapshots and plans cannot give. Call these only inside read_json(), which turns a
// refusal into an InputError with the file and the value's path.
namespace weir::balancer::input {

using Element = simdjson::dom::element;

// Passes the block's object to `read`. A syntax error is reported with its line and column.
void read_json(const JsonBlock& block, std::string_view source,
               const std::function<void(Element root)>& read);

[[noreturn]] void refuse_value(Element value, std::string_view cause);

// Nothing if `object` is no object, or the member is absent or null.
[[nodiscard]] std::optional<Element> find_member(Element object, std::string_view key);
[[nodiscard]] Element member(Element object, std::string_view key);
// The first item of a member, if that is a list with one.
[[nodiscard]] std::optional<Element> first_item(Element object, std::string_view key);

// Each refuses a value of another type. Numbers may be strings or floats.
[[nodiscard]] simdjson::dom::array as_list(Element value);
[[nodiscard]] simdjson::dom::object as_object(Element value);
[[nodiscard]] std::string_view as_text(Element value);
[[nodiscard]] std::string_view as_topic_name(Element value);
[[nodiscard]] bool as_boolean(Element value);
[[nodiscard]] double as_number(Element value);
[[nodiscard]] std::int32_t as_index(Element value);
[[nodiscard]] inline BrokerId as_broker_id(Element value) { return BrokerId{as_index(value)}; }
[[nodiscard]] std::int64_t as_bytes(Element value, std::int64_t max = kUnlimitedBytes);

void require_version(Element root, std::int32_t known);

// Whether an object is a line of a logger that writes JSON.
[[nodiscard]] bool is_log_record(Element root);

}  // namespace weir::balancer::input
