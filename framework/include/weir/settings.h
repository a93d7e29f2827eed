#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "weir/properties.h"
#include "weir/units.h"

namespace weir {

enum class KeyType {
  kText,
  kBoolean,  // As a flag it takes no value.
  kInteger,
  kNumber,
  kFraction,  // 0.05 or 5%
  kSize,      // 500GiB
  kRate,      // 50MiB/s
  kDuration,  // 10m. A key whose name ends in "Ms" also takes a bare number of milliseconds.
  kChoice,    // One of `choices`.
  kList,      // Comma-separated; each of `choices`, if there are any.
  kIdList,    // Comma-separated integers from 0.
};

// One declared setting. Parsing, validation, --help and the reference all come from this row.
// The name `maxDisk` is the flag --max-disk, and the key `<prefix>maxDisk` in properties.
struct Key {
  std::string_view name;
  KeyType type = KeyType::kText;
  std::string_view fallback{};  // As a user would type it; empty for none.
  double min = 0;               // Of a numeric type, in bytes or milliseconds where it has a unit.
  double max = std::numeric_limits<double>::infinity();
  std::string_view choices{};      // Comma-separated.
  std::string_view alias{};        // Another name for the same setting.
  std::string_view placeholder{};  // Stands for the value in --help; the type gives a default.
  char letter = 0;                 // A short flag.
  bool repeatable = false;         // A flag that may be given several times; see Settings::each.
  std::string_view help{};
};

using Keys = std::vector<Key>;

// The rows of both; a name that the first has already is not repeated.
[[nodiscard]] Keys operator+(Keys first, const Keys& second);

// Values as the user gave them, read through their declared rows. Every reader throws InputError
// that names the setting as the user spelt it. Reading a key that has neither a value nor a
// fallback gives an empty text or list, or false; for a number it is an error.
class Settings {
 public:
  Settings() = default;

  // The entries of `all` under `prefix`.
  explicit Settings(const Properties& all, std::string_view prefix = "");

  // Values by key name, from a command line.
  [[nodiscard]] static Settings from_flags(std::multimap<std::string, std::string, std::less<>>);

  // Parses every given value, so that a bad one is found before it is needed.
  void check(const Keys& keys) const;

  // For each given key that `keys` lacks, a sentence that names it and the nearest known one.
  // A row whose name ends in ".*" covers every key with that start.
  [[nodiscard]] std::vector<std::string> unknown(const Keys& keys) const;

  [[nodiscard]] bool given(const Key& key) const;
  [[nodiscard]] std::string spelling(const Key& key) const;

  [[nodiscard]] std::string text(const Key& key) const;  // Any type, as typed; kChoice canonical.
  [[nodiscard]] bool boolean(const Key& key) const;
  [[nodiscard]] std::int64_t integer(const Key& key) const;  // kInteger, kSize, kRate
  [[nodiscard]] double number(const Key& key) const;         // kNumber, kFraction
  [[nodiscard]] Millis duration(const Key& key) const;
  [[nodiscard]] std::vector<std::string> list(const Key& key) const;  // Repeats are joined.
  [[nodiscard]] std::vector<std::int32_t> ids(const Key& key) const;
  [[nodiscard]] std::vector<std::string> each(const Key& key) const;  // Every repeat, as typed.

  // The entries that a row named "consumer.*" covers, without "consumer.".
  [[nodiscard]] Properties family(const Key& key) const;

  // Throws the usual error for a value that is wrong for a reason that the row cannot express.
  [[noreturn]] void refuse(const Key& key, std::string_view cause) const;

 private:
  [[nodiscard]] std::string spelling(std::string_view name) const;

  std::multimap<std::string, std::string, std::less<>> values_;
  std::string prefix_;
  bool flags_ = false;
};

}  // namespace weir
