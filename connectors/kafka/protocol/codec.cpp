#include "connectors/kafka/protocol/codec.h"

#include <openssl/evp.h>

#include <limits>

#include "weir/errors.h"

namespace weir::kafka::wire {

std::vector<std::string_view> Frame::pieces() const {
  std::vector<std::string_view> all;
  std::size_t from = 0;
  for (const auto& [at, bytes] : borrowed) {
    if (at > from) all.push_back(std::string_view(own).substr(from, at - from));
    all.push_back(bytes);
    from = at;
  }
  if (from < own.size()) all.push_back(std::string_view(own).substr(from));
  return all;
}

std::size_t Frame::size() const {
  std::size_t bytes = own.size();
  for (const Borrowed& each : borrowed) bytes += each.bytes.size();
  return bytes;
}

Writer::Writer(const Api& api, std::int16_t version, std::int32_t correlation_id,
               std::string_view client_id)
    : version_(version) {
  int32(0);
  int16(api.key);
  int16(version);
  int32(correlation_id);
  string(client_id);  // In the old encoding, whatever the version.
  flexible_ = version >= api.flexible_from;
  end_struct();
}

void Writer::string(std::string_view value) {
  if (value.size() > std::numeric_limits<std::int16_t>::max()) {
    throw InputError("a name or setting is longer than the 32,767 bytes that Kafka allows.");
  }
  length(static_cast<std::int64_t>(value.size()), 2);
  out_ += value;
}

void Writer::bytes(std::string_view value) {
  array_size(value.size());
  out_ += value;
}

void Writer::strings(const std::vector<std::string>& values) {
  array_size(values.size());
  for (const std::string& value : values) string(value);
}

void Writer::borrow(std::string_view value) {
  if (value.size() <= kCheaperToCopy) return raw(value);
  borrowed_.push_back({out_.size(), value});
}

void Writer::end_struct() {
  if (flexible_) int8(0);
}

void Writer::single(const std::function<void()>& write) {
  array_size(1);
  write();
  end_struct();
}

Frame Writer::finish_in_pieces() && {
  end_struct();
  Frame frame{std::move(out_), std::move(borrowed_)};
  const std::size_t size = frame.size() - 4;
  for (int i = 0; i < 4; ++i) frame.own[i] = static_cast<char>(size >> (24 - 8 * i));
  return frame;
}

std::string Writer::finish() && {
  const Frame frame = std::move(*this).finish_in_pieces();
  std::string whole;
  for (const std::string_view piece : frame.pieces()) whole += piece;
  return whole;
}

void Writer::fixed(std::int64_t value, int width) {
  for (int shift = 8 * (width - 1); shift >= 0; shift -= 8) {
    out_ += static_cast<char>(value >> shift);
  }
}

void Writer::length(std::int64_t value, int width) {
  if (!flexible_) return fixed(value, width);
  for (++value; value >= 0x80; value >>= 7) out_ += static_cast<char>(value | 0x80);
  out_ += static_cast<char>(value);
}

Reader::Reader(const Api& api, std::int16_t version, std::string_view frame)
    : rest_(frame), version_(version), flexible_(version >= api.flexible_from) {
  correlation_id_ = int32();
  end_struct();
}

std::optional<std::string> Reader::nullable_string() {
  const auto size = length(2);
  return size ? std::optional<std::string>(take(*size)) : std::nullopt;
}

std::string_view Reader::take(std::size_t count) {
  if (count > rest_.size()) throw MalformedReply("it ends in the middle of a field");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::vector<std::int32_t> Reader::int32s() {
  const std::size_t count = array_size();
  if (count > rest_.size() / 4) throw MalformedReply("it ends in the middle of a list");
  std::vector<std::int32_t> values(count);
  for (std::int32_t& value : values) value = int32();
  return values;
}

std::uint64_t Reader::fixed(std::size_t width) {
  std::uint64_t value = 0;
  for (const char byte : take(width)) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

std::uint32_t Reader::varint() {
  std::uint32_t value = 0;
  for (int shift = 0; shift < 32; shift += 7) {
    const auto byte = static_cast<std::uint32_t>(fixed(1));
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  throw MalformedReply("a length has more than 32 bits");
}

std::optional<std::size_t> Reader::length(std::size_t width) {
  const std::int64_t value = flexible_    ? std::int64_t{varint()} - 1
                             : width == 2 ? int16()
                                          : int32();
  if (value == -1) return std::nullopt;
  if (value < 0) throw MalformedReply("a length is negative");
  return value;
}

void Reader::end_struct(const TakeTag& take_tag) {
  if (!flexible_) return;
  for (std::uint32_t tags = varint(); tags > 0; --tags) {
    const std::uint32_t tag = varint();
    const std::string_view bytes = take(varint());
    if (take_tag) take_tag(tag, bytes);
  }
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');  // The terminator lands on the string's own.
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

}  // namespace weir::kafka::wire
