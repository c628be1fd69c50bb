#pragma once

#include <chrono>

namespace fp8check::harness {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

}  // namespace fp8check::harness
