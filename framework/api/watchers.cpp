#include "framework/api/watchers.h"

namespace weir {

class Watchers::Handle final : public PersistedMap::Watch {
 public:
  Handle(std::shared_ptr<Shared> shared, std::list<Entry>::iterator entry)
      : shared_(std::move(shared)), entry_(entry) {}

  ~Handle() override {
    const MutexLock lock(shared_->mutex);
    shared_->entries.erase(entry_);
  }

 private:
  std::shared_ptr<Shared> shared_;
  std::list<Entry>::iterator entry_;
};

std::unique_ptr<PersistedMap::Watch> Watchers::add(std::string prefix,
                                                   PersistedMap::KeyChanged changed) {
  const MutexLock lock(shared_->mutex);
  shared_->entries.push_front({std::move(prefix), std::move(changed)});
  return std::make_unique<Handle>(shared_, shared_->entries.begin());
}

void Watchers::notify(std::string_view key) {
  const MutexLock lock(shared_->mutex);
  for (const Entry& entry : shared_->entries) {
    if (key.starts_with(entry.prefix)) entry.changed(key);
  }
}

}  // namespace weir
