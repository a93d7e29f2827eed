#include "config/invisible.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>

#include "config/text.h"
#include "weir/errors.h"

namespace weir {
namespace {

struct Range {
  char32_t first;
  char32_t last;
  std::string_view name;
};

constexpr std::array kRanges{Range{0x00, 0x08, "control character"},
                             Range{0x0E, 0x1F, "control character"},
                             Range{0x7F, 0x9F, "control character"},
                             Range{0xA0, 0xA0, "no-break space"},
                             Range{0xAD, 0xAD, "soft hyphen"},
                             Range{0x61C, 0x61C, "direction mark"},
                             Range{0x180E, 0x180E, "zero-width space"},
                             Range{0x2000, 0x200A, "typographic space"},
                             Range{0x200B, 0x200B, "zero-width space"},
                             Range{0x200C, 0x200C, "zero-width non-joiner"},
                             Range{0x200D, 0x200D, "zero-width joiner"},
                             Range{0x200E, 0x200F, "direction mark"},
                             Range{0x2028, 0x2029, "line or paragraph separator"},
                             Range{0x202A, 0x202E, "direction mark"},
                             Range{0x202F, 0x202F, "narrow no-break space"},
                             Range{0x205F, 0x205F, "typographic space"},
                             Range{0x2060, 0x2064, "word joiner or invisible operator"},
                             Range{0x2066, 0x2069, "direction mark"},
                             Range{0x3000, 0x3000, "ideographic space"},
                             Range{0xFEFF, 0xFEFF, "byte order mark"}};

const Range* range_of(char32_t code) {
  const auto* found = std::ranges::lower_bound(kRanges, code, {}, &Range::last);
  return found != kRanges.end() && found->first <= code ? found : nullptr;
}

}  // namespace

std::string Invisible::name() const {
  return fmt::format("U+{:04X} ({})", static_cast<std::uint32_t>(code), range_of(code)->name);
}

std::optional<Invisible> find_invisible(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] >= ' ' && text[at] <= '~') continue;
    const auto* end = text.begin() + at;
    // Bad UTF-8 gives a code beyond every range.
    const char32_t code = boost::locale::utf::utf_traits<char>::decode(end, text.end());
    if (range_of(code) != nullptr) return Invisible{code, at, utf8_length(text.substr(at))};
  }
  return std::nullopt;
}

void refuse_invisible(std::string_view field, std::string_view text) {
  if (const auto found = find_invisible(text)) {
    throw InputError(
        fmt::format("{} has the invisible character {}. Delete it.", field, found->name()));
  }
}

std::string escape_invisible(std::string text) {
  std::string out;
  std::string_view rest = text;
  while (const auto found = find_invisible(rest)) {
    out += rest.substr(0, found->at);
    out += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(found->code));
    rest.remove_prefix(found->at + found->size);
  }
  if (out.empty()) return text;
  return out.append(rest);
}

}  // namespace weir
