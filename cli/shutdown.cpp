#include "cli/shutdown.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "weir/log.h"

namespace weir {
namespace {

std::atomic<bool> signalled = false;
std::atomic<int> signal_event = -1;  // Turns readable at the first signal, and stays so.

void handle_with(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace

void exit_on_signal() {
  handle_with([](int) { std::_Exit(EXIT_SUCCESS); });
}

void catch_signals() {
  if (signal_event < 0) signal_event = eventfd(0, EFD_CLOEXEC);
  handle_with([](int number) {
    // Supervisors may send SIGTERM to both a process and its group; only a second Ctrl-C exits.
    if (signalled.exchange(true) && number == SIGINT) std::_Exit(EXIT_FAILURE);
    eventfd_write(signal_event, 1);
  });
}

bool await_signal(Millis timeout) {
  pollfd event{.fd = signal_event, .events = POLLIN};
  poll(&event, 1, static_cast<int>(timeout.count()));
  return signalled;
}

ExitDeadline::ExitDeadline(Millis time)
    : watcher_(std::async(std::launch::async, [time, met = met_.get_future()] {
        if (met.wait_for(time) == std::future_status::ready) return;
        log::warning("exiting although a task or a request has not ended");
        std::fflush(stdout);
        std::_Exit(signalled ? EXIT_SUCCESS : EXIT_FAILURE);
      })) {}

ExitDeadline::~ExitDeadline() { met_.set_value(); }

}  // namespace weir
