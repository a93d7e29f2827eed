#include "serde/codec/partition_key.h"

#include <algorithm>

#include "framework/api/murmur2.h"
#include "serde/codec/utc_time.h"

namespace weir::serde {
namespace {

void append_escaped(std::string_view text, std::string& out) {
  for (const char c : text) {
    if (c == '\\' || c == ':' || c == ',' || c == '=' || c == '[' || c == ']') out += '\\';
    out += c;
  }
}

}  // namespace

KeyMaker::KeyMaker(KeySchema schema, std::string_view salt) : schema_(schema) {
  append_escaped(salt, key_);
  key_ += ':';
  salt_end_ = key_.size();
}

std::string_view KeyMaker::key(const Sample& sample) {
  if (time_ms_ != sample.time_ms) start_with_time(sample.time_ms);
  key_.resize(time_end_);
  if (schema_ == KeySchema::kSeries || schema_ == KeySchema::kMetric) {
    key_ += ':';
    append_escaped(sample.name, key_);
  }
  if (schema_ == KeySchema::kSeries) append_labels(sample);
  return key_;
}

// A bucket's last instant has the same date and hour as any other in it.
void KeyMaker::start_with_time(std::int64_t time_ms) {
  std::string digits = format_utc(time_ms);
  std::erase_if(digits, [](char c) { return c == '-' || c == 'T'; });
  key_.resize(salt_end_);
  key_.append(digits, 0, schema_ == KeySchema::kHour ? 10 : 8);
  time_end_ = key_.size();
  time_ms_ = time_ms;
}

void KeyMaker::append_labels(const Sample& sample) {
  labels_.clear();
  for (const Label& label : sample.labels) {
    const bool part_of_histogram = label.name == "le" || label.name == "quantile";
    if (!part_of_histogram && !label.value.empty()) labels_.push_back(label);
  }
  std::ranges::sort(labels_, {}, &Label::name);
  key_ += ":[";
  for (const Label& label : labels_) {
    if (&label != labels_.data()) key_ += ',';
    append_escaped(label.name, key_);
    key_ += '=';
    append_escaped(label.value, key_);
  }
  key_ += ']';
}

std::int32_t partition_for_key(std::string_view key, std::int32_t partitions) {
  return murmur2_partition(key, partitions);
}

}  // namespace weir::serde
