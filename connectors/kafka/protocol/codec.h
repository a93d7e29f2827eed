#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Kafka's encodings. A "flexible" version has shorter lengths, and tagged fields after each struct.
namespace weir::kafka::wire {

inline constexpr std::size_t kUuidBytes = 16;

class MalformedReply : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A kind of request, with the versions that weir speaks.
struct Api {
  std::string_view name;
  std::int16_t key;
  std::int16_t oldest;
  std::int16_t newest;
  std::int16_t flexible_from;
  std::int16_t last_resort = 0;  // Versions after `newest` up to this, if a broker has no other.
};

// A request's bytes, of which the larger pieces stay where they are.
struct Frame {
  struct Borrowed {
    std::size_t at = 0;  // In `own`.
    std::string_view bytes;
  };

  [[nodiscard]] std::vector<std::string_view> pieces() const;
  [[nodiscard]] std::size_t size() const;

  std::string own;
  std::vector<Borrowed> borrowed;
};

class Writer {
 public:
  static constexpr std::size_t kCheaperToCopy = 8 << 10;  // A system call takes only a few pieces.

  // For a message that travels as a field of another, in the encoding before flexible versions.
  Writer() = default;
  [[nodiscard]] std::string take() && { return std::move(out_); }

  // Starts a frame with its request header.
  Writer(const Api& api, std::int16_t version, std::int32_t correlation_id,
         std::string_view client_id);

  [[nodiscard]] std::int16_t version() const { return version_; }

  void boolean(bool value) { int8(value ? 1 : 0); }
  void int8(std::int8_t value) { fixed(value, 1); }
  void int16(std::int16_t value) { fixed(value, 2); }
  void int32(std::int32_t value) { fixed(value, 4); }
  void int64(std::int64_t value) { fixed(value, 8); }
  void string(std::string_view value);
  void bytes(std::string_view value);
  void strings(const std::vector<std::string>& values);
  void raw(std::string_view value) { out_ += value; }
  void borrow(std::string_view value);  // As raw(), for bytes that last as long as the request.
  void reserve(std::size_t more) { out_.reserve(out_.size() + more); }
  void null_uuid() { out_.append(kUuidBytes, 0); }
  void null_string() { length(-1, 2); }
  void null_array() { length(-1, 4); }
  void array_size(std::size_t count) { length(static_cast<std::int64_t>(count), 4); }
  void end_struct();

  template <typename Items, typename Write>
  void structs(const Items& items, Write write) {
    array_size(items.size());
    for (const auto& item : items) {
      write(item);
      end_struct();
    }
  }

  // An array of one struct.
  void single(const std::function<void()>& write);

  // Ends the request and fills in its size.
  [[nodiscard]] Frame finish_in_pieces() &&;
  [[nodiscard]] std::string finish() &&;

 private:
  void fixed(std::int64_t value, int width);
  void length(std::int64_t value, int width);

  std::string out_;
  std::vector<Frame::Borrowed> borrowed_;
  std::int16_t version_ = 0;
  bool flexible_ = false;
};

// Every read throws MalformedReply rather than pass the end, and no count is trusted to allocate.
class Reader {
 public:
  // `frame` is a reply without its size, and must outlive the reader. This reads its header.
  Reader(const Api& api, std::int16_t version, std::string_view frame);

  // For a message that travels as a field of another, in the encoding before flexible versions.
  explicit Reader(std::string_view bytes) : rest_(bytes), version_(0), flexible_(false) {}

  [[nodiscard]] std::int16_t version() const { return version_; }
  [[nodiscard]] std::int32_t correlation_id() const { return correlation_id_; }

  bool boolean() { return int8() != 0; }
  std::int8_t int8() { return static_cast<std::int8_t>(fixed(1)); }
  std::int16_t int16() { return static_cast<std::int16_t>(fixed(2)); }
  std::int32_t int32() { return static_cast<std::int32_t>(fixed(4)); }
  std::int64_t int64() { return static_cast<std::int64_t>(fixed(8)); }
  std::string string() { return nullable_string().value_or(""); }
  std::optional<std::string> nullable_string();
  std::string_view bytes() { return take(length(4).value_or(0)); }
  std::string_view take(std::size_t count);
  std::vector<std::int32_t> int32s();
  std::size_t array_size() { return length(4).value_or(0); }

  template <std::invocable Read>
  void structs(Read read) {
    for (std::size_t left = array_size(); left > 0; --left) nested(read);
  }

  // One struct, in an array or as a field.
  template <std::invocable Read>
  void nested(Read& read) {
    read();
    end_struct();
  }

  // For a struct whose tagged fields matter, which is read without structs().
  using TakeTag = std::function<void(std::uint32_t tag, std::string_view bytes)>;
  void end_struct(const TakeTag& take_tag = {});

 private:
  std::uint64_t fixed(std::size_t width);
  std::uint32_t varint();
  std::optional<std::size_t> length(std::size_t width);

  std::string_view rest_;
  std::int16_t version_;
  bool flexible_;
  std::int32_t correlation_id_ = 0;
};

// A request that can be written in whichever version a connection agrees on.
struct Request {
  Api api;
  std::function<void(Writer&)> write;
};

[[nodiscard]] std::string to_base64(std::string_view bytes);

}  // namespace weir::kafka::wire
