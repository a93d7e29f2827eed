#include "connectors/kafka/config/setting_reader.h"

#include <fmt/format.h>

#include "config/files.h"
#include "config/text.h"

namespace weir::kafka {

SettingReader SettingReader::nested(Properties& options, std::string_view key) const {
  return {options, fmt::format("{}{}: ", prefix_, key), files_};
}

bool SettingReader::has(std::string_view key) const { return !setting_of(given_, key).empty(); }

std::string SettingReader::take(std::string_view key) {
  auto entry = given_.extract(std::string(key));
  return entry ? std::move(entry.mapped()) : "";
}

std::string SettingReader::take_first(std::initializer_list<std::string_view> keys) {
  std::string first;
  for (const std::string_view key : keys) {
    std::string value = take(key);
    if (first.empty()) first = std::move(value);
  }
  return first;
}

Properties SettingReader::take_all(std::string_view start) {
  Properties taken = with_prefix(given_, start);
  std::erase_if(given_, [&](const auto& entry) { return entry.first.starts_with(start); });
  return taken;
}

bool SettingReader::take_flag(std::string_view key, bool fallback) {
  const std::string text = to_lower(take(key));
  if (!text.empty() && text != "true" && text != "false") refuse(key, "it must be true or false.");
  return text.empty() ? fallback : text == "true";
}

std::int64_t SettingReader::take_seconds(std::string_view key, std::int64_t fallback) {
  constexpr std::int64_t kMost = std::int64_t{1} << 31;
  if (!has(key)) return fallback;
  const std::int64_t seconds = to_integer(take(key)).value_or(-1);
  if (seconds < 0 || seconds > kMost) refuse(key, "it must be a number of seconds.");
  return seconds;
}

std::string SettingReader::read(std::string_view key, const std::string& path) {
  if (!is_like_a_path(path)) refuse(key, "it must be the path of a file.");
  return files_[path] = about(key, path, [&] { return read_file(path); });
}

bool SettingReader::is_like_a_path(std::string_view value) {
  constexpr std::size_t kLongestPath = 1000;
  const bool like_a_jwt = value.starts_with("eyJ");
  return value.size() <= kLongestPath && value.find("-----BEGIN") == kNotFound && !like_a_jwt;
}

void SettingReader::refuse(std::string_view key, std::string_view cause) const {
  throw InputError(fmt::format("{}{}: {}", prefix_, key, cause));
}

void put_setting(Properties& settings, std::string_view key, const std::string& value) {
  if (!value.empty()) settings[std::string(key)] = value;
}

std::string setting_of(const Properties& settings, std::string_view key) {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second;
}

}  // namespace weir::kafka
