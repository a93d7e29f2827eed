#include "connectors/balancer/commands/apply_terminal.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "connectors/balancer/commands/apply_report.h"
#include "connectors/balancer/reports/text_table.h"

namespace weir::balancer {
namespace {

constexpr Millis kLineEvery{15'000};
constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP};

std::atomic<bool> signalled = false;
std::atomic<int> stop_event = -1;  // Turns readable at a signal or at the end, and stays so.
std::array<struct sigaction, kStopSignals.size()> earlier_actions;

void note_signal(int number) {
  if (signalled.exchange(true) && number == SIGINT) std::_Exit(EXIT_FAILURE);
  eventfd_write(stop_event, 1);
}

bool await_event(int timeout_ms) {
  pollfd event{.fd = stop_event, .events = POLLIN};
  return poll(&event, 1, timeout_ms) > 0;
}

void write_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

bool terminal_takes_bar() {
  const char* refused = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (refused == nullptr || *refused == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// It must fit on one line, or redrawing it would scroll.
std::string bar_line(const Progress& progress) {
  winsize window{};
  const bool measured = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  const std::ptrdiff_t columns = (measured ? window.ws_col : 80) - 1;
  const std::string words = progress_line(progress);
  const std::ptrdiff_t width = std::clamp<std::ptrdiff_t>(columns - std::ssize(words) - 1, 10, 30);
  if (columns <= width) return words.substr(0, columns);
  const auto full = static_cast<std::ptrdiff_t>(share_done(progress) * static_cast<double>(width));
  std::string line;
  for (std::ptrdiff_t cell = 0; cell < width; ++cell) line += cell < full ? "█" : "░";
  return line + ' ' + words.substr(0, columns - width - 1);
}

}  // namespace

StopSignals::StopSignals(std::function<void()> stop) {
  stop_event = eventfd(0, EFD_CLOEXEC);
  if (stop_event < 0) throw std::runtime_error("cannot watch for Ctrl-C: too many open files.");
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    sigaction(kStopSignals[i], nullptr, &earlier_actions[i]);
    const bool under_nohup = kStopSignals[i] == SIGHUP && earlier_actions[i].sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(kStopSignals[i], &action, nullptr);
  }
  watcher_ = std::thread([stop = std::move(stop)] {
    while (!await_event(-1)) continue;
    if (signalled) stop();
  });
}

StopSignals::~StopSignals() {
  eventfd_write(stop_event, 1);
  watcher_.join();
  // After one signal the handler stays: a closing terminal sends several, and the lease has yet to
  // be released.
  if (signalled) return;
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    sigaction(kStopSignals[i], &earlier_actions[i], nullptr);
  }
  close(stop_event.exchange(-1));
}

bool StopSignals::seen() { return signalled; }

void StopSignals::wait(Millis time) { await_event(static_cast<int>(time.count())); }

ProgressDisplay::ProgressDisplay(const Clock& clock)
    : clock_(clock), draws_bar_(terminal_takes_bar()) {}

void ProgressDisplay::show(const Progress& progress) {
  if (draws_bar_) {
    write_error(fmt::format("\r{}\033[K", bar_line(progress)));
    drawn_ = true;
    return;
  }
  if (last_line_at_ && clock_.now() - *last_line_at_ < kLineEvery) return;
  std::string line = progress_line(progress);
  if (line == last_line_) return;
  say(line);
  last_line_ = std::move(line);
  last_line_at_ = clock_.now();
}

void ProgressDisplay::say(std::string_view line) {
  erase();
  write_error(printable(line) + '\n');
}

void ProgressDisplay::erase() {
  if (std::exchange(drawn_, false)) write_error("\r\033[K");
}

}  // namespace weir::balancer
