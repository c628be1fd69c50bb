// How atomics and reducing copies combine a value with the one in memory.
#pragma once

#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {

class Combination {
 public:
  /// Takes the operation and the type.
  explicit Combination(Decoder& in);
  Combination(Decoder& in, DataType type);

  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] bool compares() const { return kind_ == Kind::compare_and_swap; }
  /// Returns what was there. `swapped_in` is for a compare-and-swap.
  Word apply(std::byte* target, Word value, Word swapped_in, bool flushes_f32) const;
  [[nodiscard]] Word of_integers(Word old, Word value, Word swapped_in) const;
  /// The same operation on another type.
  [[nodiscard]] Combination of(DataType type) const {
    Combination other = *this;
    other.type_ = type;
    return other;
  }

 private:
  enum class Kind : uint8_t {
    add,
    min,
    max,
    increment,
    decrement,
    bit_and,
    bit_or,
    bit_xor,
    exchange,
    compare_and_swap
  };

  Kind kind_;
  DataType type_;
};

}  // namespace fp8check::emulator::ptx
