#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weir::balancer::input {

struct Line {
  std::string_view text;  // Trimmed, and never empty.
  std::size_t number = 0;
  bool ends_file = false;  // No line end follows, so it may be cut off.
};

struct JsonBlock {
  std::string_view text;  // One object, with its brackets balanced.
  std::size_t line = 0;
  std::size_t lines_before = 0;  // How many of `Sections::lines` are above it.

  // The text at its line of the file, so that a parser's line numbers are the file's.
  [[nodiscard]] std::string in_place() const;
};

struct Sections {
  std::vector<Line> lines;
  std::vector<JsonBlock> blocks;
};

// Separates a terminal's output into JSON objects and other lines. It takes colour codes and the
// log lines inside an object out of `text`, which the result points into. Throws InputError for
// JSON that is cut off.
[[nodiscard]] Sections split_sections(std::string& text, std::string_view source);

// Whether a line is from a logger, the JVM or a stack trace.
[[nodiscard]] bool is_log_line(std::string_view line);

}  // namespace weir::balancer::input
