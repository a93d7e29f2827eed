#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "connectors/balancer/import/sections.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer::input {

class JsonDocument;

// Stands for the exabytes that elastic file systems report.
inline constexpr std::int64_t kBoundless = 2 * kMaxDiskBytes;

// A place in a JsonDocument. Telling a file's kind needs a look ahead, which the one-pass reader of
// snapshots and plans cannot give. A getter throws InputError with the file and the value's path
// if the value is of another type; numbers may be strings or floats.
class JsonValue {
 public:
  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] bool is_object() const;

  // Nothing if this is no object, or the member is absent or null.
  [[nodiscard]] std::optional<JsonValue> find(std::string_view key) const;
  [[nodiscard]] JsonValue at(std::string_view key) const;
  // The first item of a member, if that is a list with one.
  [[nodiscard]] std::optional<JsonValue> first_of(std::string_view key) const;

  [[nodiscard]] std::vector<JsonValue> items() const;
  [[nodiscard]] std::vector<std::pair<std::string_view, JsonValue>> members() const;

  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::string_view topic_name() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::int32_t index() const;
  [[nodiscard]] BrokerId broker_id() const { return BrokerId{index()}; }
  [[nodiscard]] std::int64_t bytes(std::int64_t max = kBoundless) const;

  void require_version(std::int32_t known) const;
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  friend class JsonDocument;
  friend struct JsonAccess;
  using Element = std::array<std::uint64_t, 2>;  // The parser's, whose header is slow to compile.

  JsonValue(const JsonDocument* document, Element element)
      : document_(document), element_(element) {}
  [[noreturn]] void expected(std::string_view what) const;

  const JsonDocument* document_;
  Element element_;
};

class JsonDocument {
 public:
  // Throws InputError with the line and column of a syntax error.
  JsonDocument(const JsonBlock& block, std::string_view source);
  ~JsonDocument();

  [[nodiscard]] JsonValue root() const;

 private:
  friend class JsonValue;
  struct State;
  std::unique_ptr<State> state_;
};

// Whether an object is a line of a logger that writes JSON.
[[nodiscard]] bool is_log_record(const JsonValue& root);

}  // namespace weir::balancer::input
