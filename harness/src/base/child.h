// A forked process, and a channel of messages to it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

namespace fp8check::harness {

class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  [[nodiscard]] int socket() const { return socket_; }
  /// Does nothing if the other side has gone, which `receive` will tell.
  void send(const std::string& message) const;
  /// Waits for a message. Nothing once the other side has gone.
  [[nodiscard]] std::optional<std::string> receive() const;

 private:
  int socket_;
};

class Child {
 public:
  /// Runs `body` in a copy of this process. If it is to use a GPU, this one must not have yet.
  explicit Child(const std::function<void(const Channel&)>& body);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  [[nodiscard]] const Channel& channel() const { return channel_; }
  /// For a child that has hung up: how it ended, such as "signal 11 (Segmentation fault)".
  std::string cause_of_death();

 private:
  pid_t pid_ = 0;
  Channel channel_{-1};
};

}  // namespace fp8check::harness
