// Randomness that is the same on every machine and compiler, which <random>'s distributions are
// not.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

namespace fp8check::harness {

/// SplitMix64 (Steele, Lea and Flood, 2014).
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// An independent stream for each `label`, whatever has been drawn from the others.
  [[nodiscard]] Random fork(uint64_t label) const {
    return Random(Random(state_ ^ label * 0xD1342543DE82EF95).next());
  }

  [[nodiscard]] Random fork(std::string_view name) const {
    Random named = fork(name.size());
    for (const char letter : name) named = named.fork(static_cast<uint8_t>(letter));
    return named;
  }

  uint64_t next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  /// Both ends included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(next() % static_cast<uint64_t>(high - low + 1));
  }

  bool percent(int chance) { return between(0, 99) < chance; }

  template <class Range>
  auto pick(const Range& choices) {
    return *std::next(std::begin(choices), between(0, std::ssize(choices) - 1));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

  /// Close to a unit normal: the sum of four uniform values, which needs no libm.
  float normal() {
    const uint64_t bits = next();
    const uint64_t sum =
        (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    return (static_cast<float>(sum) - 131070.0F) * (1.0F / 37837.0F);
  }

 private:
  uint64_t state_;
};

}  // namespace fp8check::harness
