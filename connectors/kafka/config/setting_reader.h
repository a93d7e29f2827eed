#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "weir/errors.h"
#include "weir/properties.h"

namespace weir::kafka {

// Takes security settings out of a set, and reads the files that they name. Each error is an
// InputError that starts with the prefix and the key, and quotes no value but a path.
class SettingReader {
 public:
  // `files` gets the content of each file that is read, by its path.
  SettingReader(Properties& given, std::string prefix, Properties& files)
      : given_(given), prefix_(std::move(prefix)), files_(files) {}

  // For the options in the value of one of these settings.
  [[nodiscard]] SettingReader nested(Properties& options, std::string_view key) const;

  [[nodiscard]] Properties& given() const { return given_; }
  [[nodiscard]] bool has(std::string_view key) const;  // With a value that is not empty.

  std::string take(std::string_view key);
  std::string take_first(std::initializer_list<std::string_view> keys);
  Properties take_all(std::string_view start);  // Without that start.
  bool take_flag(std::string_view key, bool fallback);
  std::int64_t take_seconds(std::string_view key, std::int64_t fallback);

  // The content of the file that the setting names.
  std::string read(std::string_view key, const std::string& path);

  // A secret pasted in place of its path must not be quoted as one.
  [[nodiscard]] static bool is_like_a_path(std::string_view value);

  // Gives an InputError of `step` the name of the setting, and of the file if there is one.
  template <typename Step>
  std::invoke_result_t<Step> about(std::string_view key, std::string_view file, Step step) const {
    try {
      return step();
    } catch (const InputError& error) {
      const std::string cause = error.what();
      refuse(key, cause.find(file) == std::string::npos ? std::string(file) + ": " + cause : cause);
    }
  }

  [[noreturn]] void refuse(std::string_view key, std::string_view cause) const;

 private:
  Properties& given_;
  std::string prefix_;
  Properties& files_;
};

// Sets it unless the value is empty.
void put_setting(Properties& settings, std::string_view key, const std::string& value);

// Its value, or an empty one.
[[nodiscard]] std::string setting_of(const Properties& settings, std::string_view key);

}  // namespace weir::kafka
