#include "connectors/kafka/login/aws_profiles.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/files.h"
#include "config/text.h"
#include "connectors/kafka/config/setting_reader.h"

namespace weir::kafka {
namespace {

// The profile that a line "[...]" begins; empty for a section of another kind.
std::string_view profile_named(std::string_view line, bool config) {
  const std::string_view name = trim(line.substr(1, line.find(']') - 1));
  if (!config || name == "default") return name;
  return name.starts_with("profile ") || name.starts_with("profile\t") ? trim(name.substr(7)) : "";
}

void add_profiles(std::string_view text, bool config, AwsProfiles& profiles) {
  Properties* profile = nullptr;
  std::size_t nested_beyond = kNotFound;  // A key with no value has others indented below it.
  while (!text.empty()) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    const std::string_view line = trim(whole);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const std::size_t indent = whole.find_first_not_of(" \t");
    if (line[0] == '[') {
      const std::string_view name = profile_named(line, config);
      profile = name.empty() ? nullptr : &profiles[std::string(name)];
      nested_beyond = kNotFound;
    } else if (const auto equals = line.find('=');
               profile && equals != kNotFound && indent <= nested_beyond) {
      std::string_view value = line.substr(equals + 1);
      value = trim(value.substr(0, std::min(value.find(" #"), value.find(" ;"))));
      (*profile)[to_lower(trim(line.substr(0, equals)))] = value;
      nested_beyond = value.empty() ? indent : kNotFound;
    }
  }
}

// A service may have no HOME.
std::string home_folder(const Properties& environment) {
  if (environment.contains("HOME")) return setting_of(environment, "HOME");
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 4096> room{};
  getpwuid_r(geteuid(), &user, room.data(), room.size(), &found);
  return found == nullptr ? "" : user.pw_dir;
}

std::string aws_file(const Properties& environment, const char* variable, const char* name) {
  std::string path = setting_of(environment, variable);
  if (path.empty()) path = std::string("~/.aws/") + name;
  if (path.starts_with("~/")) path.replace(0, 1, home_folder(environment));
  return access(path.c_str(), F_OK) == 0 ? decode_text(read_file(path), path) : "";
}

}  // namespace

AwsProfiles parse_aws_profiles(std::string_view config, std::string_view credentials) {
  AwsProfiles profiles;
  add_profiles(config, true, profiles);
  add_profiles(credentials, false, profiles);
  return profiles;
}

AwsProfiles read_aws_profiles(const Properties& environment) {
  return parse_aws_profiles(aws_file(environment, "AWS_CONFIG_FILE", "config"),
                            aws_file(environment, "AWS_SHARED_CREDENTIALS_FILE", "credentials"));
}

}  // namespace weir::kafka
