#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <span>
#include <vector>

// Positions in the planner's arrays. Each kind is a type of its own, and an array takes only its
// own kind, so a mix-up does not compile. The hottest accessors are inlined in debug builds too.
namespace weir::balancer::planning {

struct NoIndex {};
inline constexpr NoIndex kNone;

template <typename Tag>
class Index {
 public:
  constexpr Index() = default;
  [[gnu::always_inline]] constexpr Index(NoIndex) {}
  [[gnu::always_inline]] constexpr explicit Index(std::integral auto value)
      : value_(static_cast<std::int32_t>(value)) {}

  [[nodiscard, gnu::always_inline]] constexpr std::int32_t value() const { return value_; }

  [[gnu::always_inline]] friend constexpr bool operator==(Index a, Index b) {
    return a.value_ == b.value_;
  }
  friend constexpr std::strong_ordering operator<=>(Index a, Index b) {
    return a.value_ <=> b.value_;
  }

  [[gnu::always_inline]] constexpr Index& operator++() {
    ++value_;
    return *this;
  }
  constexpr Index& operator--() {
    --value_;
    return *this;
  }
  [[gnu::always_inline]] constexpr Index operator+(std::integral auto offset) const {
    return Index(value_ + offset);
  }
  constexpr Index operator-(std::integral auto offset) const { return Index(value_ - offset); }
  [[gnu::always_inline]] constexpr std::int32_t operator-(Index other) const {
    return value_ - other.value_;
  }

 private:
  std::int32_t value_ = -1;  // kNone.
};

// From `first` up to, but not including, `limit`.
template <typename IndexType>
struct IndexRange {
  struct Iterator {
    IndexType at;

    [[gnu::always_inline]] IndexType operator*() const { return at; }
    [[gnu::always_inline]] void operator++() { ++at; }
    [[gnu::always_inline]] bool operator==(Iterator other) const { return at == other.at; }
  };

  IndexType first;
  IndexType limit;

  [[nodiscard]] Iterator begin() const { return {first}; }
  [[nodiscard]] Iterator end() const { return {limit}; }
  [[nodiscard]] bool empty() const { return first == limit; }
  [[nodiscard]] std::int32_t size() const { return limit - first; }
};

template <typename IndexType, typename T>
class IndexedVector : private std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::Base;

  using Base::assign;
  using Base::back;
  using Base::begin;
  using Base::emplace_back;
  using Base::empty;
  using Base::end;
  using Base::push_back;
  using Base::reserve;
  using Base::size;

  [[gnu::always_inline]] decltype(auto) operator[](IndexType index) {
    return Base::operator[](index.value());
  }
  [[gnu::always_inline]] decltype(auto) operator[](IndexType index) const {
    return Base::operator[](index.value());
  }

  // The index of the next item that is added.
  [[nodiscard]] IndexType end_index() const { return IndexType(size()); }
  [[nodiscard]] IndexRange<IndexType> indexes() const { return {IndexType(0), end_index()}; }

  [[nodiscard]] std::span<const T> slice(IndexRange<IndexType> range) const {
    return {Base::data() + range.first.value(), static_cast<std::size_t>(range.size())};
  }
  void resize(IndexType limit, const T& value = {}) { Base::resize(limit.value(), value); }
};

// Brokers, topics and partitions keep the snapshot's order.
using BrokerIndex = Index<struct BrokerTag>;  // The placeholders for failed disks come last.
using TopicIndex = Index<struct TopicTag>;
using PartitionIndex = Index<struct PartitionTag>;  // Counted through all topics.
using SlotIndex = Index<struct SlotTag>;  // A place for one replica. A partition's are adjacent.
using DirIndex = Index<struct DirTag>;    // A log directory of a broker that has several.
using RackIndex = Index<struct RackTag>;
using SiteIndex = Index<struct SiteTag>;
using LargeTopicIndex = Index<struct LargeTopicTag>;
using PoolIndex = Index<struct PoolTag>;  // A set of brokers that are levelled with each other.

enum class PoolKind : std::uint8_t { kAll, kSite, kRack };

template <typename T>
using ByBroker = IndexedVector<BrokerIndex, T>;
template <typename T>
using ByTopic = IndexedVector<TopicIndex, T>;
template <typename T>
using ByLargeTopic = IndexedVector<LargeTopicIndex, T>;
template <typename T>
using ByPartition = IndexedVector<PartitionIndex, T>;
template <typename T>
using BySlot = IndexedVector<SlotIndex, T>;
template <typename T>
using ByDir = IndexedVector<DirIndex, T>;
template <typename T>
using ByRack = IndexedVector<RackIndex, T>;
template <typename T>
using BySite = IndexedVector<SiteIndex, T>;
template <typename T>
using ByPool = IndexedVector<PoolIndex, T>;

}  // namespace weir::balancer::planning
