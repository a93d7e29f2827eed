#include "framework/host/datastream_index.h"

#include <gtest/gtest.h>

#include "weir/route.h"

namespace weir {
namespace {

// A plugin's store, which does not say which key has changed.
class PlainMap final : public PersistedMap {
 public:
  std::optional<Stored> get(std::string_view key) const override { return map_->get(key); }
  std::map<std::string, Stored> scan(std::string_view prefix) const override {
    return map_->scan(prefix);
  }
  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override {
    return map_->put(key, value, expected);
  }
  void sync() override {}
  std::unique_ptr<Watch> watch(std::string prefix, std::function<void()> changed) override {
    return map_->watch(std::move(prefix), std::move(changed));
  }

 private:
  std::unique_ptr<PersistedMap> map_ = make_memory_map();
};

// A value is a READY datastream's destination, or "bad". The parameter chooses the plugin's store.
class Index : public ::testing::TestWithParam<bool> {
 protected:
  using Names = std::set<std::string>;

  void store(const std::string& name, const std::optional<std::string>& value) {
    update(*map, "d/" + name, [&](const auto&) { return value; });
  }

  Datastream decode(std::string_view name, const std::string& value) {
    ++decoded;
    if (value == "bad") throw HttpError(409, "damaged");
    return {.name = std::string(name), .destination = {value}, .status = DatastreamStatus::kReady};
  }

  int decoded = 0;
  std::unique_ptr<PersistedMap> map = GetParam() ? std::make_unique<PlainMap>() : make_memory_map();
  DatastreamIndex index{*map, "d/",
                        [this](auto name, const auto& value) { return decode(name, value); }};
};

INSTANTIATE_TEST_SUITE_P(OnEitherStore, Index, ::testing::Bool());

TEST_P(Index, DecodesAndReportsOnlyWhatHasChanged) {
  for (const char* name : {"a", "b", "c"}) store(name, "x");
  EXPECT_EQ(index.take_changes(), (Names{"a", "b", "c"}));
  const std::uint64_t placed = index.placement_version();
  store("a", "y");
  EXPECT_EQ(index.placement_version(), placed);
  store("b", std::nullopt);
  store("e", "bad");
  EXPECT_GT(index.placement_version(), placed);
  EXPECT_EQ(index.take_changes(), (Names{"a", "b", "e"}));
  EXPECT_EQ(index.take_changes(), Names{});
  EXPECT_EQ(decoded, 5);

  const DatastreamIndex::Listing listing = index.list();
  ASSERT_EQ(listing.streams.size(), 2);
  EXPECT_EQ(listing.streams[0]->destination.connection_string, "y");
  EXPECT_EQ(listing.unreadable.at("e"), "damaged");
  store("e", "z");
  EXPECT_TRUE(index.list().unreadable.empty());
}

TEST_P(Index, FindsAnotherWriterOfADestination) {
  store("a", "x");
  store("b", "y");
  EXPECT_EQ(index.other_writer({.name = "new", .destination = {"x"}}), "a");
  EXPECT_EQ(index.other_writer({.name = "a", .destination = {"x"}}), std::nullopt);
  EXPECT_EQ(index.other_writer({.name = "new", .connector_name = "c", .destination = {"x"}}),
            std::nullopt);
  store("a", std::nullopt);
  EXPECT_EQ(index.other_writer({.name = "new", .destination = {"x"}}), std::nullopt);
}

TEST_P(Index, GivesTheNamesAroundOne) {
  using List = std::vector<std::string>;
  EXPECT_EQ(index.names_around("a", 2), List{});
  for (const char* name : {"b", "d", "f", "h"}) store(name, "x");
  EXPECT_EQ(index.names_around("e", 2), (List{"d", "f"}));
  EXPECT_EQ(index.names_around("a", 2), (List{"b", "d"}));
  EXPECT_EQ(index.names_around("z", 9), (List{"b", "d", "f", "h"}));
}

}  // namespace
}  // namespace weir
