#pragma once

#include <sys/socket.h>
#include <sys/utsname.h>

#include <cerrno>
#include <cstring>
#include <functional>
#include <utility>

#include <boost/asio/compose.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>

// For network.cpp alone, because Asio is slow to compile.
namespace weir::kafka::wire {

// A TCP socket whose owner has the last word before each write, also beneath TLS. Asio's own would
// write as soon as there is room, however long the process has been halted in between.
class Socket : public boost::asio::ip::tcp::socket {
 public:
  explicit Socket(boost::asio::io_context& io) : boost::asio::ip::tcp::socket(io) {}

  // If it says no, the write fails with `operation_aborted`.
  std::function<bool()> may_write;

  // The socket must be in non-blocking mode.
  template <typename Buffers, typename Token>
  auto async_write_some(const Buffers& buffers, Token&& token) {
    return boost::asio::async_compose<Token, void(boost::system::error_code, std::size_t)>(
        Write<Buffers>{*this, buffers}, token, *this);
  }

  // Between requests a broker sends nothing but the end of the connection.
  [[nodiscard]] bool is_quiet() {
    char byte = 0;
    return ::recv(native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
  }

  // A read that has to wait does so until this much has come, or the connection ends.
  void set_low_water_mark(std::size_t bytes) {
    // An older kernel may never wake a reader whose buffer cannot take that much.
    static const bool is_safe = [] {
      utsname system{};
      return ::uname(&system) == 0 && ::strverscmp(system.release, "5.11") >= 0;
    }();
    if (!is_safe) return;
    boost::system::error_code ignored;  // Then it just wakes sooner.
    set_option(receive_low_watermark(static_cast<int>(bytes)), ignored);
  }

  // Closes it, and drops what the kernel has yet to send.
  void reset() {
    boost::system::error_code ignored;
    set_option(linger(true, 0), ignored);
    close(ignored);
  }

 private:
  template <typename Buffers>
  struct Write {
    Socket& socket;
    Buffers buffers;
    bool ended = false;
    boost::system::error_code outcome{};
    std::size_t written = 0;

    void operator()(auto& self, boost::system::error_code error = {}) {
      if (ended) return self.complete(outcome, written);
      if (!error && socket.may_write && !socket.may_write()) {
        error = boost::asio::error::operation_aborted;
      }
      if (!error) written = socket.write_some(buffers, error);
      if (error == boost::asio::error::would_block) {
        return socket.async_wait(wait_write, std::move(self));
      }
      ended = true;
      outcome = error;
      boost::asio::post(socket.get_executor(), std::move(self));
    }
  };
};

}  // namespace weir::kafka::wire
