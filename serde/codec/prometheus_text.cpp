#include "serde/codec/prometheus_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include <fmt/format.h>

#ifdef __SSE2__
#include <emmintrin.h>
#include "config/text.h"
#endif

namespace weir::serde {
namespace {

constexpr std::size_t kMaxLabels = 256;  // Bounds the search for a repeated name.

constexpr std::ptrdiff_t kSafeDigits = 18;  // So many cannot overflow.

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

// These test one character, or each of a block.
using Block = signed char __attribute__((vector_size(16)));
constexpr auto kEndsPlainText = [](auto c) { return (c == '"') | (c == '\\'); };
constexpr auto kEndsName = [](auto c) {
  const auto lower = c | ' ';
  return (((lower >= 'a') & (lower <= 'z')) | ((c >= '0') & (c <= ':')) | (c == '_')) == 0;
};

// Most names and values end within one block, and so cost no mispredicted branch.
const char* find_first(const char* at, const char* end, auto test) {
#ifdef __SSE2__
  for (Block block; end - at >= 16; at += 16) {
    std::memcpy(&block, at, sizeof block);
    const unsigned found = _mm_movemask_epi8(std::bit_cast<__m128i>(test(block)));
    if (found != 0) return at + std::countr_zero(found);
  }
#endif
  while (at != end && !test(*at)) ++at;
  return at;
}

template <typename Number>
std::optional<Number> whole_number(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

// OpenMetrics counts seconds. Outside a whole document, only a fraction or an exponent tells.
std::optional<std::int64_t> parse_time(std::string_view text, bool open_metrics) {
  constexpr double kMaxSeconds = 1e11;  // The year 5138 in seconds, but 1973 in milliseconds.
  if (!open_metrics) {
    if (const auto millis = whole_number<std::int64_t>(text)) return millis;
  }
  const auto time = whole_number<double>(text);
  if (!time || !(std::abs(*time) < 9e18)) return std::nullopt;
  return std::llround(std::abs(*time) < kMaxSeconds ? *time * 1000 : *time);
}

// Reads one line. Each step returns false once it has set the problem.
class LineParser {
 public:
  LineParser(std::string_view line, bool open_metrics)
      : line_(line), at_(line.data()), end_(at_ + line.size()), open_metrics_(open_metrics) {}

  [[gnu::flatten]] Refusal parse(std::int64_t default_time_ms, const SampleSink& sink) {
    skip_blanks();
    if (at_ == end_ || *at_ == '#') return std::nullopt;
    sample_.time_ms = default_time_ms;
    if (!series() || !value_and_time()) return refusal();
    sample_.labels = {labels_, label_count_};
    sink(sample_);
    return std::nullopt;
  }

 private:
  [[nodiscard, gnu::noinline]] Refusal refusal() const {
    return fmt::format("{} at column {}", problem_, at_ - line_.data() + 1);
  }

  bool fail(std::string_view problem) {
    problem_ = problem;
    return false;
  }

  void skip_blanks() {
    while (at_ != end_ && *at_ <= ' ' && is_blank(*at_)) ++at_;
  }

  bool next_is(char c) {
    skip_blanks();
    return at_ != end_ && *at_ == c;
  }

  bool take(char c) {
    const bool found = next_is(c);
    if (found) ++at_;
    return found;
  }

  std::string_view bare_name() {
    const char* const start = at_;
    if (at_ == end_ || is_digit(*at_)) return {};
    at_ = find_first(at_, end_, kEndsName);
    return {start, at_};
  }

  std::string_view word() {
    skip_blanks();
    const char* const start = at_;
    at_ = std::find_if(at_, end_, [](char c) { return is_blank(c); });
    return {start, at_};
  }

  bool quoted(std::string_view& text) {
    if (!take('"')) return fail("expected a label value in double quotes");
    const char* const start = at_;
    at_ = find_first(at_, end_, kEndsPlainText);
    text = {start, at_};
    if (at_ != end_ && *at_ == '\\') text = unescape_rest(text);
    if (at_ == end_) return fail("a closing quote is missing");
    ++at_;
    return true;
  }

  [[gnu::noinline]] std::string_view unescape_rest(std::string_view plain_start) {
    unescaped_.reserve(line_.size());  // So that earlier views into it stay valid.
    const std::size_t start = unescaped_.size();
    unescaped_ += plain_start;
    for (; at_ != end_ && *at_ != '"'; ++at_) {
      const char next = at_ + 1 == end_ ? '\0' : at_[1];
      if (*at_ == '\\' && (next == '\\' || next == '"' || next == 'n')) {
        unescaped_ += next == 'n' ? '\n' : next;
        ++at_;
      } else {
        unescaped_ += *at_;
      }
    }
    return std::string_view(unescaped_).substr(start);
  }

  bool label() {
    Label label;
    if (next_is('"')) {
      if (!quoted(label.name)) return false;
      if (sample_.name.empty() && !next_is('=')) {
        sample_.name = label.name;
        return true;
      }
    } else {
      label.name = bare_name();
    }
    if (label.name.empty()) return fail("expected a label name or }");
    if (!take('=')) return fail("expected = after the label name");
    if (!quoted(label.value)) return false;
    for (const Label& earlier : std::span(labels_, label_count_)) {
      if (earlier.name == label.name) return fail("a label is given twice");
    }
    if (label_count_ == kMaxLabels) return fail("more than 256 labels");
    std::construct_at(&labels_[label_count_++], label);
    return true;
  }

  bool series() {
    sample_.name = bare_name();
    const bool name_ends = at_ == end_ || is_blank(*at_);
    if (take('{')) {
      while (!take('}')) {
        if (!label()) return false;
        if (!take(',') && !next_is('}')) return fail("expected a comma or } after the label");
      }
    } else if (!sample_.name.empty() && !name_ends) {
      return fail("expected { or a space after the metric name");
    }
    return !sample_.name.empty() || fail("expected a metric name");
  }

  // Takes the next word if it is only digits, as most values and times are.
  std::optional<std::int64_t> digits() {
    skip_blanks();
    const char* const limit = at_ + std::min(end_ - at_, kSafeDigits);
    const char* stop = at_;
    std::int64_t number = 0;
    for (; stop != limit && is_digit(*stop); ++stop) number = number * 10 + (*stop - '0');
    if (stop == at_ || (stop != end_ && !is_blank(*stop))) return std::nullopt;
    at_ = stop;
    return number;
  }

  template <typename Number>
  [[gnu::noinline]] bool number(Number& out, std::string_view problem, auto read) {
    const std::string_view text = word();
    const std::optional<Number> parsed = read(text);
    if (!parsed) {
      at_ = text.data();
      return fail(problem);
    }
    out = *parsed;
    return true;
  }

  bool value() {
    const auto count = digits();
    if (count) sample_.value = static_cast<double>(*count);
    return count || number(sample_.value, "expected a number as the value", parse_value);
  }

  bool time() {
    const auto millis = open_metrics_ ? std::nullopt : digits();
    if (millis) sample_.time_ms = *millis;
    return millis || number(sample_.time_ms, "expected a time in milliseconds",
                            [&](std::string_view text) { return parse_time(text, open_metrics_); });
  }

  bool value_and_time() {
    return value() && (at_end() || (time() && (at_end() || fail("expected the end of the line"))));
  }

  bool at_end() { return next_is('#') || at_ == end_; }  // A # starts an exemplar.

  std::string_view line_;
  const char* at_;
  const char* end_;
  bool open_metrics_;
  Sample sample_;
  union {
    Label labels_[kMaxLabels];  // In a union, so that it is not cleared for each line.
  };
  std::size_t label_count_ = 0;
  std::string unescaped_;
  std::string_view problem_;
};

bool is_open_metrics(std::string_view text) {
  while (!text.empty() && (is_blank(text.back()) || text.back() == '\n')) text.remove_suffix(1);
  return text.ends_with("\n# EOF");
}

bool is_bare_name(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && std::ranges::none_of(name, kEndsName);
}

void write_quoted(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  out += '"';
}

template <typename Number>
void write_number(Number number, std::string& out) {
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

}  // namespace

std::string TextError::message() const { return fmt::format("line {}: {}", line, cause); }

std::optional<double> parse_value(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return whole_number<double>(text);
}

void write_value(double value, std::string& out) {
  constexpr double kExactIntegers = 0x1p53;
  if (std::isnan(value)) {
    out += "NaN";
  } else if (std::isinf(value)) {
    out += value > 0 ? "+Inf" : "-Inf";
  } else if (!std::signbit(value) && value < kExactIntegers && value == std::floor(value)) {
    write_number(static_cast<std::int64_t>(value), out);
  } else {
    write_number(value, out);
  }
}

Refusal parse_prometheus_line(std::string_view line, std::int64_t default_time_ms,
                              const SampleSink& sink) {
  return LineParser(line, /*open_metrics=*/false).parse(default_time_ms, sink);
}

std::optional<TextError> parse_prometheus_text(std::string_view text, std::int64_t default_time_ms,
                                               const SampleSink& sink) {
  const bool open_metrics = is_open_metrics(text);
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (Refusal refusal = LineParser(line, open_metrics).parse(default_time_ms, sink)) {
      return TextError{.line = number, .cause = std::move(*refusal)};
    }
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  return std::nullopt;
}

void write_prometheus_line(const Sample& sample, std::string& out) {
  char separator = '{';
  if (is_bare_name(sample.name)) {
    out += sample.name;
  } else {
    out += std::exchange(separator, ',');
    write_quoted(sample.name, out);
  }
  for (const Label& label : sample.labels) {
    out += std::exchange(separator, ',');
    if (is_bare_name(label.name)) {
      out += label.name;
    } else {
      write_quoted(label.name, out);
    }
    out += '=';
    write_quoted(label.value, out);
  }
  if (separator != '{') out += '}';
  out += ' ';
  write_value(sample.value, out);
  out += ' ';
  write_number(sample.time_ms, out);
  out += '\n';
}

}  // namespace weir::serde
