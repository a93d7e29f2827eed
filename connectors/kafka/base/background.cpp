#include "connectors/kafka/base/background.h"

namespace weir::kafka {

void Bell::ring() {
  {
    const std::lock_guard lock(mutex_);
    ringing_ = true;
  }
  rung_.notify_one();
}

void Bell::wait(Instant::duration timeout) {
  std::unique_lock lock(mutex_);
  rung_.wait_for(lock, timeout, [&] { return ringing_; });
  ringing_ = false;
}

Background::Background(std::function<Millis()> job, std::function<void()> cancel)
    : cancel_(std::move(cancel)), thread_([this, repeated = std::move(job)] {
        while (!stopping_) bell_.wait(repeated());
      }) {}

Background::~Background() {
  stopping_ = true;
  cancel_();
  bell_.ring();
  thread_.join();
}

}  // namespace weir::kafka
