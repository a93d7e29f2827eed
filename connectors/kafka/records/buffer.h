#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace weir::kafka {

// Bytes that are written in place. Unlike a string, it does not clear its room first.
class Buffer {
 public:
  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  void clear() { size_ = 0; }

  // All the room after the content, which is made `least` bytes or more. Views end here.
  [[nodiscard]] std::span<char> room(std::size_t least) {
    if (capacity_ - size_ < least) {
      capacity_ = std::max(size_ + least, 2 * size_);
      auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
      std::copy_n(data_.get(), size_, larger.get());
      data_ = std::move(larger);
    }
    return {data_.get() + size_, capacity_ - size_};
  }

  // The first `count` bytes of the room have been written.
  void grow(std::size_t count) { size_ += count; }

  void append(std::string_view bytes) {
    std::copy_n(bytes.data(), bytes.size(), room(bytes.size()).data());
    grow(bytes.size());
  }

 private:
  std::unique_ptr<char[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace weir::kafka
