#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer::json {

// Appends JSON to a string, without a DOM, and places the commas. Keys must need no escapes.
class Writer {
 public:
  enum class Layout { kOneLine, kLines };
  explicit Writer(Layout layout = Layout::kLines) : layout_(layout) {}

  Writer& open(char bracket);
  Writer& close(char bracket);
  Writer& key(std::string_view name);

  // Starts the next key or item on a new line, unless all is on one.
  Writer& line();

  Writer& value(std::string_view text);
  Writer& value(const std::string& text) { return value(std::string_view(text)); }
  Writer& value(const char* text) { return value(std::string_view(text)); }
  Writer& value(bool truth) { return raw(truth ? "true" : "false"); }
  Writer& value(std::int64_t number);
  Writer& value(std::int32_t number) { return value(std::int64_t{number}); }
  Writer& value(BrokerId id) { return value(format_as(id)); }
  Writer& value(double number);

  template <class T>
  Writer& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : raw("null");
  }

  template <class List>
    requires requires(List list) { list.begin(); }
  Writer& value(const List& list) {
    open('[');
    for (const auto& item : list) value(item);
    return close(']');
  }

  Writer& field(std::string_view name, const auto& content) { return key(name).value(content); }

  // Leaves out what is unknown: an empty optional, string or list.
  template <class T>
  Writer& known(std::string_view name, const T& content) {
    if constexpr (requires { content.empty(); }) {
      return content.empty() ? *this : field(name, content);
    } else {
      return content ? field(name, content) : *this;
    }
  }

  // Each resource's figure, if it is known. `column` is the table's column that names it.
  Writer& resources(std::string_view Resource::* column,
                    const PerResource<std::optional<double>>& figures) {
    for (const ResourceId resource : kResourceIds)
      known(kResources[resource].*column, figures[resource]);
    return *this;
  }

  // A list whose items `write` puts on a line each.
  Writer& lines(std::string_view name, const auto& items, auto write) {
    key(name).open('[');
    for (const auto& item : items) write(line(), item);
    return close(']');
  }

  Writer& raw(std::string_view json);
  void reserve(std::size_t bytes) { out_.reserve(bytes); }

  // Text in lines ends with a line break.
  [[nodiscard]] std::string finish();

 private:
  void separate();

  Layout layout_;
  std::string out_;
  bool after_value_ = false;
};

}  // namespace weir::balancer::json
