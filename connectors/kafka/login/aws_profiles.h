#pragma once

#include <map>
#include <string>
#include <string_view>

#include "weir/properties.h"

namespace weir::kafka {

using AwsProfiles = std::map<std::string, Properties, std::less<>>;

// The profiles of AWS's two files, by name. The credentials file wins. What it cannot read it
// skips, as AWS's own readers do.
[[nodiscard]] AwsProfiles parse_aws_profiles(std::string_view config, std::string_view credentials);

// From the files that the environment names, or else those in ~/.aws.
[[nodiscard]] AwsProfiles read_aws_profiles(const Properties& environment);

}  // namespace weir::kafka
