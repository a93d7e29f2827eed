#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/formats/json_reader.h"

namespace weir::balancer::json {

// A large document, cut between the items of its one long list. Each piece is parsed while it is
// in the processor's cache, and several at once.
//
// The cuts are guesses, made without reading all that comes before them. They are proven right if
// the frame has an item of the list at the seam and every piece reads as whole items. If not, or
// on any other fault, the caller must read the document in one go.
class Pieces {
 public:
  // `key`, with its quotes, is one that the list's items have.
  Pieces(std::string_view text, std::string_view key);

  [[nodiscard]] std::size_t count() const { return cuts_.size() < 2 ? 0 : cuts_.size() - 1; }

  // The document without the pieces.
  [[nodiscard]] const std::string& frame() const { return frame_; }

  // Where the first item after the pieces begins in the frame.
  [[nodiscard]] const char* seam() const { return frame_.data() + cuts_.front() + 1; }

  // Calls `read` with each piece's number and a list of its items, from several threads. Returns
  // false if a piece is bad.
  [[nodiscard]] bool read_all(const std::function<void(std::size_t, Value&)>& read) const;

 private:
  std::string_view text_;
  std::vector<std::size_t> cuts_;  // The places of commas.
  std::string frame_;
};

}  // namespace weir::balancer::json
