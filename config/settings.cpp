#include "weir/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/syntax.h"
#include "config/text.h"
#include "weir/errors.h"

namespace weir {
namespace {

bool is_family(const Key& key) { return key.name.ends_with(".*"); }

std::string_view stem(const Key& key) { return key.name.substr(0, key.name.size() - 1); }

bool covers(const Key& key, std::string_view name) {
  if (is_family(key)) return name.starts_with(stem(key));
  return name == key.name || (!key.alias.empty() && name == key.alias);
}

std::string show_limit(const Key& key, double limit) {
  switch (key.type) {
    case KeyType::kFraction:
      return fmt::format("{:g}%", 100 * limit);
    case KeyType::kSize:
      return format_size(limit);
    case KeyType::kRate:
      return format_size(limit) + "/s";
    case KeyType::kDuration:
      return fmt::format("{:.0f}ms", limit);
    default:
      return fmt::format("{}", limit);
  }
}

template <typename Number>
Number in_range(const Key& key, Number value) {
  const auto number = static_cast<double>(value);
  if (number < key.min) throw InputError("it must be at least " + show_limit(key, key.min));
  if (number > key.max) {
    const bool meant_percent = key.type == KeyType::kFraction && number / 100 <= key.max;
    throw InputError(
        fmt::format("it must be at most {}{}", show_limit(key, key.max),
                    meant_percent ? fmt::format(". Did you mean {:g}%?", number) : ""));
  }
  return value;
}

std::string parse_choice(const Key& key, std::string_view text) {
  const std::vector<std::string> choices = split_list(key.choices);
  for (const std::string& choice : choices) {
    if (to_lower(choice) == to_lower(text)) return choice;
  }
  throw InputError(fmt::format("{} is not one of {}.{}", json_quote(text), fmt::join(choices, ", "),
                               did_you_mean(text, choices)));
}

bool parse_boolean(std::string_view text) {
  const std::string word = to_lower(text);
  if (word != "true" && word != "false") throw InputError("it must be true or false");
  return word == "true";
}

std::int64_t parse_integer(const Key& key, std::string_view text) {
  if (key.type == KeyType::kSize) return in_range(key, parse_size(text));
  if (key.type == KeyType::kRate) return in_range(key, parse_rate(text));
  if (const auto value = to_integer(text)) return in_range(key, *value);
  throw InputError("it must be a whole number");
}

double parse_number(const Key& key, std::string_view text) {
  if (key.type == KeyType::kFraction) return in_range(key, parse_fraction(text));
  if (const auto value = to_number(text)) return in_range(key, *value);
  throw InputError("it must be a number");
}

Millis parse_time(const Key& key, std::string_view text) {
  // Brooklin writes "never" as Long.MAX_VALUE, which would overflow when added to a clock's time.
  constexpr Millis kLongest = std::chrono::years{100};
  const bool bare_millis =
      key.name.ends_with("Ms") || key.name.ends_with(".ms") || key.alias.ends_with("Ms");
  const auto bare = bare_millis ? to_integer(text) : std::nullopt;
  return std::min(Millis{in_range(key, bare ? *bare : parse_duration(text).count())}, kLongest);
}

std::vector<std::string> parse_list(const Key& key, std::string_view text) {
  std::vector<std::string> items = split_list(text);
  if (key.choices.empty()) return items;
  for (std::string& item : items) item = parse_choice(key, item);
  return items;
}

std::vector<std::int32_t> parse_ids(std::string_view text) {
  std::vector<std::int32_t> ids;
  for (const std::string& item : split_list(text)) {
    const auto id = to_integer(item);
    if (!id || *id < 0 || *id > std::numeric_limits<std::int32_t>::max()) {
      throw InputError(json_quote(item) + " is not an id. Give numbers such as 1,2,3");
    }
    ids.push_back(static_cast<std::int32_t>(*id));
  }
  return ids;
}

// Runs a parser, and adds the name of the setting to its error.
auto read(const Settings& settings, const Key& key, auto parse) {
  const std::string text = fmt::format("{}", fmt::join(settings.each(key), ","));
  try {
    return parse(text);
  } catch (const InputError& error) {
    settings.refuse(key, error.what());
  }
}

}  // namespace

Keys operator+(Keys first, const Keys& second) {
  for (const Key& key : second) {
    if (std::ranges::count(first, key.name, &Key::name) == 0) first.push_back(key);
  }
  return first;
}

std::string flag_name(std::string_view key_name) {
  std::string flag;
  for (const char c : key_name) {
    if (c >= 'A' && c <= 'Z') flag += '-';
    flag += c;
  }
  return to_lower(flag);
}

Settings::Settings(const Properties& all, std::string_view prefix) : prefix_(prefix) {
  values_.merge(with_prefix(all, prefix));
}

Settings Settings::from_flags(std::multimap<std::string, std::string, std::less<>> values) {
  Settings settings;
  settings.values_ = std::move(values);
  settings.flags_ = true;
  return settings;
}

void Settings::check(const Keys& keys) const {
  for (const Key& key : keys) {
    if (is_family(key) || !given(key)) continue;
    switch (key.type) {
      case KeyType::kText:
      case KeyType::kChoice:
        (void)text(key);
        break;
      case KeyType::kBoolean:
        (void)boolean(key);
        break;
      case KeyType::kInteger:
      case KeyType::kSize:
      case KeyType::kRate:
        (void)integer(key);
        break;
      case KeyType::kNumber:
      case KeyType::kFraction:
        (void)number(key);
        break;
      case KeyType::kDuration:
        (void)duration(key);
        break;
      case KeyType::kList:
        (void)list(key);
        break;
      case KeyType::kIdList:
        (void)ids(key);
        break;
    }
  }
}

std::vector<std::string> Settings::unknown(const Keys& keys) const {
  std::vector<std::string> names;
  for (const Key& key : keys) names.emplace_back(key.name);
  std::vector<std::string> sentences;
  for (const auto& entry : values_) {
    const std::string& name = entry.first;
    if (std::ranges::any_of(keys, [&](const Key& key) { return covers(key, name); })) continue;
    const auto match = nearest(name, names);
    sentences.push_back(
        fmt::format("Unknown setting {}.{}", spelling(name),
                    match ? fmt::format(" Did you mean {}?", spelling(*match)) : ""));
  }
  return sentences;
}

bool Settings::given(const Key& key) const {
  return values_.contains(key.name) || (!key.alias.empty() && values_.contains(key.alias));
}

std::string Settings::spelling(const Key& key) const {
  return spelling(given(key) && !values_.contains(key.name) ? key.alias : key.name);
}

std::string Settings::spelling(std::string_view name) const {
  return flags_ ? "--" + flag_name(name) : prefix_ + std::string(name);
}

std::vector<std::string> Settings::each(const Key& key) const {
  std::vector<std::string> texts;
  for (const std::string_view name : {key.name, key.alias}) {
    if (name.empty()) continue;
    const auto [first, last] = values_.equal_range(name);
    for (auto it = first; it != last; ++it) texts.push_back(it->second);
  }
  if (texts.empty() && !key.fallback.empty()) texts.emplace_back(key.fallback);
  const bool is_list = key.type == KeyType::kList || key.type == KeyType::kIdList;
  if (key.repeatable || is_list || texts.size() < 2) return texts;
  if (std::ranges::count(texts, texts.front()) != std::ssize(texts)) {
    throw InputError(fmt::format(
        "{} is given twice with different values{}. Keep one.", spelling(key.name),
        values_.contains(key.alias) ? ", once as " + spelling(key.alias) : std::string()));
  }
  return {texts.front()};
}

std::string Settings::text(const Key& key) const {
  const bool choice = key.type == KeyType::kChoice && (given(key) || !key.fallback.empty());
  return read(*this, key,
              [&](const std::string& text) { return choice ? parse_choice(key, text) : text; });
}

bool Settings::boolean(const Key& key) const {
  if (!given(key) && key.fallback.empty()) return false;
  return read(*this, key, [&](std::string_view text) {
    return (flags_ && text.empty()) || parse_boolean(trim(text));
  });
}

std::int64_t Settings::integer(const Key& key) const {
  return read(*this, key, [&](std::string_view text) { return parse_integer(key, trim(text)); });
}

double Settings::number(const Key& key) const {
  return read(*this, key, [&](std::string_view text) { return parse_number(key, trim(text)); });
}

Millis Settings::duration(const Key& key) const {
  return read(*this, key, [&](std::string_view text) { return parse_time(key, trim(text)); });
}

std::vector<std::string> Settings::list(const Key& key) const {
  return read(*this, key, [&](std::string_view text) { return parse_list(key, text); });
}

std::vector<std::int32_t> Settings::ids(const Key& key) const {
  return read(*this, key, parse_ids);
}

Properties Settings::family(const Key& key) const {
  return with_prefix(Properties(values_.begin(), values_.end()), stem(key));
}

void Settings::refuse(const Key& key, std::string_view cause) const {
  const std::vector<std::string> texts = each(key);
  if (texts.empty()) throw InputError(fmt::format("{} is not set: {}", spelling(key), cause));
  constexpr std::size_t kLongestShown = 120;
  std::string shown = masked(key.name, fmt::format("{}", fmt::join(texts, ",")));
  if (shown.size() > kLongestShown) shown = shown.substr(0, kLongestShown) + "...";
  throw InputError(fmt::format("bad value {} for {}: {}", json_quote(shown), spelling(key), cause));
}

}  // namespace weir
