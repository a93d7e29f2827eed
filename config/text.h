#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

inline constexpr std::size_t kNotFound = std::string_view::npos;

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string to_lower(std::string_view text);

// The trimmed, non-empty items of a list.
[[nodiscard]] std::vector<std::string> split_list(std::string_view text, char separator = ',');

// The whole text as a number, or nothing. `to_number` takes only finite values.
[[nodiscard]] std::optional<std::int64_t> to_integer(std::string_view text);
[[nodiscard]] std::optional<double> to_number(std::string_view text);

// The candidate that `word` is most likely a slip for, if any is close.
[[nodiscard]] std::optional<std::string> nearest(std::string_view word,
                                                 const std::vector<std::string>& candidates);

// " Did you mean X?" for the nearest candidate, or an empty string.
[[nodiscard]] std::string did_you_mean(std::string_view word,
                                       const std::vector<std::string>& candidates);

// "1 broker", "3 brokers".
[[nodiscard]] std::string count_of(std::int64_t count, std::string_view noun);

// The words as lines of about 100 columns, each ending in a newline. The first line starts with
// `first`, and the others with `indent`.
[[nodiscard]] std::string wrap(std::string_view text, std::string_view first,
                               std::string_view indent);

// The length of the UTF-8 sequence that starts the text, or 0 if it is not a valid one.
[[nodiscard]] std::size_t utf8_length(std::string_view text);
[[nodiscard]] bool is_utf8(std::string_view text);
void append_utf8(char32_t code_point, std::string& out);

// A JSON string literal. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string json_quote(std::string_view text);

}  // namespace weir
