#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// Rises with each write of a key. kAbsent is what a writer expects of a key that has no value.
using Revision = std::int64_t;
inline constexpr Revision kAbsent = 0;

struct Stored {
  std::string value;
  Revision revision = kAbsent;
  std::chrono::milliseconds age{0};  // This process has known the revision for at least this long.
};

// The arguments of one put().
struct Write {
  std::string key;
  std::optional<std::string> value;
  Revision expected = kAbsent;
};

enum class WriteOutcome {
  kWon,
  kLost,     // Another write came first; the map now shows it.
  kUnknown,  // The store did not answer in time. The write may yet take effect, whole.
};

struct WriteResult {
  WriteOutcome outcome = WriteOutcome::kUnknown;
  Revision revision = kAbsent;  // The new one, if won.
  std::string cause;            // Why the outcome is unknown.
  bool refused = false;         // That cause, such as a missing ACL, lasts until a person acts.
};

// A durable map with compare-and-set, loaded whole before it is handed out. Reads come from
// memory, never block, and show this process's own writes. Values have any size; each should carry
// its format version. Safe from any thread.
class PersistedMap {
 public:
  // Ends the watch when destroyed, waiting for a call that is under way.
  class Watch {
   public:
    virtual ~Watch() = default;
  };

  virtual ~PersistedMap() = default;

  [[nodiscard]] virtual std::optional<Stored> get(std::string_view key) const = 0;
  [[nodiscard]] virtual std::map<std::string, Stored> scan(std::string_view prefix) const = 0;

  // Stores `value`, or deletes the key if there is none, provided the key is still at `expected`.
  [[nodiscard]] virtual WriteResult put(std::string_view key, std::optional<std::string_view> value,
                                        Revision expected) = 0;

  // Makes independent writes, in one round trip where the store can. Each wins or loses by itself,
  // and the results are in their order.
  [[nodiscard]] virtual std::vector<WriteResult> put_all(std::span<const Write> writes);

  // Waits until every write that any process finished before this call shows in reads.
  // Throws RetriableError.
  virtual void sync() = 0;

  // Calls `changed` after a key under `prefix` changes. It runs on the map's thread or a writer's,
  // so it must only wake another thread.
  [[nodiscard]] virtual std::unique_ptr<Watch> watch(std::string prefix,
                                                     std::function<void()> changed) = 0;

  // The same, with the key that changed. By default there is none, which stands for any.
  using KeyChanged = std::function<void(std::optional<std::string_view> key)>;
  [[nodiscard]] virtual std::unique_ptr<Watch> watch_keys(std::string prefix, KeyChanged changed);
};

// Read, change and write, again after each lost race. `change` gets the current value and returns
// the next one; none deletes. Throws RetriableError if the outcome is unknown.
using Change = std::function<std::optional<std::string>(const std::optional<std::string>&)>;
void update(PersistedMap& map, std::string_view key, const Change& change);

// A map that lasts as long as the object.
[[nodiscard]] std::unique_ptr<PersistedMap> make_memory_map();

}  // namespace weir
