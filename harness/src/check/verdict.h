#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace fp8check::harness {

enum class Verdict : uint8_t {
  exact,    ///< Every bit equals the reference; any NaN equals any NaN.
  wrong,    ///< Other bits than declared, outside the bound, a touched guard, a crash or a hang.
  bounded,  ///< No known Arithmetic fits, but every element is inside the proven bound.
  refused,  ///< The kernel declined the case and wrote nothing.
};

inline constexpr std::array kVerdicts{Verdict::exact, Verdict::wrong, Verdict::bounded,
                                      Verdict::refused};

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames{"exact", "wrong", "bounded", "refused"};
  return kNames.at(static_cast<size_t>(verdict));
}

struct Judgement {
  Verdict verdict = Verdict::exact;
  std::string arithmetic = {};  ///< Of a GEMM: the one that it was held to, or that was found.
  std::string detail = {};      ///< Lines for a person to read; empty if exact.
};

}  // namespace fp8check::harness
