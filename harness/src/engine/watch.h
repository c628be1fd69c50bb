// Only a kernel can hang. The time of inputs, copies, compilers and judges counts against nothing.
#pragma once

#include <functional>
#include <string>
#include <utility>

namespace fp8check::harness {

/// While it lives, a worker's watchdog counts the time against the kernel, or does not.
class Watch {
 public:
  /// Told of each change, on the thread that runs cases.
  static inline thread_local std::function<void(bool is_on)> listener;

  explicit Watch(bool is_on = true) : was_on_(is_on_) { turn(is_on); }
  ~Watch() { turn(was_on_); }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

 private:
  static inline thread_local bool is_on_ = false;

  static void turn(bool is_on) {
    if (std::exchange(is_on_, is_on) != is_on && listener) listener(is_on);
  }

  bool was_on_;
};

/// While it lives, the kernel runs on this line and not on the job's own, which a crash must say.
class Detour {
 public:
  static inline thread_local std::string line;

  explicit Detour(std::string other) : before_(std::exchange(line, std::move(other))) {}
  ~Detour() { line = before_; }
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;

 private:
  std::string before_;
};

}  // namespace fp8check::harness
