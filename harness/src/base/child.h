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

/// Another process, which is killed with this object.
class Process {
 public:
  virtual ~Process() = default;

  [[nodiscard]] virtual const Channel& channel() const = 0;
  /// For one that has hung up: its exit code, or minus the signal that ended it.
  virtual int wait() = 0;
  /// The same in words, such as "signal 11 (Segmentation fault)".
  std::string cause_of_death();
};

class Child : public Process {
 public:
  /// Runs `body` in a copy of this process. If it is to use a GPU, this one must not have yet.
  explicit Child(const std::function<void(const Channel&)>& body);
  ~Child() override;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  [[nodiscard]] const Channel& channel() const override { return channel_; }
  int wait() override;

 private:
  pid_t pid_ = 0;
  Channel channel_{-1};
};

}  // namespace fp8check::harness
