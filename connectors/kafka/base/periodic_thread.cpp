#include "connectors/kafka/base/periodic_thread.h"

namespace weir::kafka {

PeriodicThread::PeriodicThread(std::function<Millis()> job, std::function<void()> cancel)
    : cancel_(std::move(cancel)), thread_([this, repeated = std::move(job)] {
        while (!stopping_) wakeup_.wait(repeated());
      }) {}

PeriodicThread::~PeriodicThread() {
  stopping_ = true;
  cancel_();
  wakeup_.notify();
  thread_.join();
}

}  // namespace weir::kafka
