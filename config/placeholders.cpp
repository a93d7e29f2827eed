#include "config/placeholders.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "config/files.h"
#include "config/syntax.h"
#include "config/text.h"
#include "weir/errors.h"

namespace weir {
namespace {

bool is_variable_name(std::string_view name) {
  return !name.empty() &&
         to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == kNotFound;
}

class Filler {
 public:
  // Kafka lets a file give its providers other names, as in config.providers.secrets.class.
  explicit Filler(const Properties& written) {
    for (const auto& [key, type] : with_prefix(written, "config.providers.")) {
      if (!key.ends_with(".class")) continue;
      const std::string name = key.substr(0, key.rfind('.'));
      if (type.ends_with(".FileConfigProvider")) providers_[name] = "file";
      if (type.ends_with(".DirectoryConfigProvider")) providers_[name] = "dir";
      if (type.ends_with(".EnvVarConfigProvider")) providers_[name] = "env";
    }
  }

  // `read` gives the value of a key in a file, or with no key the whole file.
  template <typename Read>
  [[nodiscard]] std::string fill(std::string_view key, std::string_view text, Read read) const {
    std::string out;
    for (std::size_t open = text.find("${"); open != kNotFound; open = text.find("${")) {
      const bool escaped = open > 0 && text[open - 1] == '$';
      out += text.substr(0, escaped ? open - 1 : open);
      text.remove_prefix(open + 2);
      const std::size_t close = text.find('}');
      const auto value =
          escaped || close == kNotFound ? std::nullopt : resolve(key, text.substr(0, close), read);
      out += value.value_or("${");
      if (value) text.remove_prefix(close + 1);
    }
    return out.append(text);
  }

  [[nodiscard]] std::string fill(std::string_view key, std::string_view text) const {
    return fill(key, text, value_in_file);
  }

  [[nodiscard]] std::vector<std::string> files_of(std::string_view key,
                                                  std::string_view text) const {
    std::vector<std::string> files;
    (void)fill(key, text,
               [&](const std::string& path, auto /*key*/) { return files.emplace_back(path); });
    return files;
  }

 private:
  static std::string value_in_file(const std::string& path, std::optional<std::string_view> key) {
    if (!key) return std::string(trim(decode_text(read_file(path), path)));
    const Properties file = read_unfilled_properties(path);
    const auto found = file.find(*key);
    if (found != file.end()) return found->second;
    throw InputError(fmt::format("{} has no key {}", path, *key));
  }

  // What stands between "${" and "}" replaced; nothing if that is no placeholder.
  template <typename Read>
  std::optional<std::string> resolve(std::string_view key, std::string_view inner,
                                     Read read) const {
    const std::size_t colon = inner.find(':');
    if (colon != kNotFound) {
      const auto provider = providers_.find(inner.substr(0, colon));
      if (provider == providers_.end()) return std::nullopt;
      inner.remove_prefix(colon + 1);
      if (provider->second != "env") {
        const bool whole = provider->second == "dir";
        const std::size_t last = inner.rfind(':');
        const std::string_view name = inner.substr(last + 1);
        if (last == 0 || last == kNotFound || (whole && name.empty())) {
          throw InputError(whole ? "write ${dir:PATH:FILE}" : "write ${file:PATH:KEY}");
        }
        const std::string path(inner.substr(0, last));
        return whole ? read(fmt::format("{}/{}", path, name), std::nullopt) : read(path, name);
      }
    }
    if (!is_variable_name(inner)) return std::nullopt;
    if (const char* value = std::getenv(std::string(inner).c_str())) return value;
    // In a password, "${...}" may be no placeholder but a part of the secret.
    throw InputError(
        fmt::format("the environment variable {} is not set. Set it, or write $${{ for a plain ${{",
                    is_secret(key) ? "that it names" : inner));
  }

  Properties providers_{{"dir", "dir"}, {"env", "env"}, {"file", "file"}};
};

// Written once, before the process has a second thread.
struct FollowedSettings {
  Filler filler{{}};
  Properties written;
  Properties first;
};

FollowedSettings& followed_settings() {
  static FollowedSettings& settings = *new FollowedSettings;
  return settings;
}

}  // namespace

Properties read_unfilled_properties(const std::string& path) {
  return parse_properties(decode_text(read_file(path), path), path);
}

Properties fill_placeholders(const Properties& written, std::string_view source) {
  const Filler filler(written);
  Properties filled;
  for (const auto& [key, text] : written) {
    try {
      filled[key] = filler.fill(key, text);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}: {}", source, key, error.what()));
    }
  }
  return filled;
}

void follow_placeholders(const Properties& written, const Properties& filled) {
  FollowedSettings followed{.filler = Filler(written)};
  for (const auto& [key, text] : written) {
    const std::vector<std::string> files = followed.filler.files_of(key, text);
    if (files.empty() || !std::ranges::all_of(files, can_read_again)) continue;
    followed.written[key] = text;
    followed.first[key] = filled.at(key);
  }
  followed_settings() = std::move(followed);
}

// A flag may have overridden the file's value.
bool is_followed(std::string_view key, std::string_view value) {
  const Properties& first = followed_settings().first;
  const auto found = first.find(key);
  return found != first.end() && found->second == value;
}

std::string current_value(std::string_view key, const std::string& value) {
  if (!is_followed(key, value)) return value;
  const FollowedSettings& followed = followed_settings();
  try {
    return followed.filler.fill(key, followed.written.find(key)->second);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", key, error.what()));
  }
}

bool can_fill_again(const Properties& written) {
  const Filler filler(written);
  return std::ranges::all_of(written, [&](const auto& each) {
    return std::ranges::all_of(filler.files_of(each.first, each.second), can_read_again);
  });
}

bool can_read_again(const std::string& path) {
  struct stat status{};
  return path != "-" && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace weir
