// What crosses between a parent and its workers.
#pragma once

#include <variant>

#include "base/child.h"
#include "engine/check.h"

namespace fp8check::harness {

struct Request {
  uintptr_t subject;  ///< Its address in the parent, and so in a forked worker too.
  std::string line;
  Keep keep;
  std::vector<std::string> to_compile;
};

/// The worker has entered the kernel, or left it.
struct Watched {
  bool is_on = false;
  std::string detour = {};  ///< As in Detour.
};

using Message = std::variant<Watched, Request, Outcome, DeviceInfo>;

void send(const Channel& channel, const Message& message);
/// Nothing once the other side has gone. Throws what that side threw in `forward_errors`.
std::optional<Message> receive(const Channel& channel);

/// In a worker: runs `work`, and hands any exception to the parent.
void forward_errors(const Channel& channel, const std::function<void()>& work);

}  // namespace fp8check::harness
