#include "base/child.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

namespace fp8check::harness {
namespace {

/// Calls `step` until it has moved every byte. False if the other side has gone.
template <class Byte, class Step>
bool move_all(Byte* data, size_t bytes, Step step) {
  while (bytes > 0) {
    const ssize_t moved = step(data, bytes);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    data += moved;
    bytes -= moved;
  }
  return true;
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

[[noreturn]] void live_as_child(const std::function<void(const Channel&)>& body, int socket) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A hung kernel must not outlive the run.
  std::signal(SIGINT, SIG_IGN);      // Ctrl-C is the parent's to handle.
  std::signal(SIGTERM, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // OpenMP's threads do not survive a fork, but a new thread gets a team of its own.
  std::thread([&] { body(Channel(socket)); }).join();
  std::fflush(nullptr);
  _exit(0);
}

}  // namespace

void Channel::send(const std::string& message) const {
  const uint64_t length = message.size();
  const std::string frame =
      std::string(reinterpret_cast<const char*>(&length), sizeof length) + message;
  move_all(frame.data(), frame.size(), [&](const char* data, size_t bytes) {
    return ::send(socket_, data, bytes, MSG_NOSIGNAL);
  });
}

std::optional<std::string> Channel::receive() const {
  const auto step = [&](char* data, size_t bytes) { return recv(socket_, data, bytes, 0); };
  uint64_t length = 0;
  if (!move_all(reinterpret_cast<char*>(&length), sizeof length, step)) return std::nullopt;
  std::string message(length, '\0');
  if (!move_all(message.data(), length, step)) return std::nullopt;
  return message;
}

Child::Child(const std::function<void(const Channel&)>& body) {
  std::array<int, 2> sockets{};
  std::fflush(nullptr);  // Or the child would print the buffered text again.
  const bool has_sockets = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0;
  pid_ = has_sockets ? fork() : -1;
  if (pid_ < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a worker process");
  }
  close(sockets[pid_ == 0 ? 0 : 1]);
  if (pid_ == 0) live_as_child(body, sockets[1]);
  channel_ = Channel(sockets[0]);
}

Child::~Child() {
  close(channel_.socket());
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  wait_for(pid_);
}

int Child::wait() {
  const int status = wait_for(std::exchange(pid_, 0));
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

std::string Process::cause_of_death() {
  const int code = wait();
  if (code >= 0) return fmt::format("exit code {}", code);
  return fmt::format("signal {} ({})", -code, strsignal(-code));
}

}  // namespace fp8check::harness
