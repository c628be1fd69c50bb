// What the emulator keeps in the 128 bytes of a CUtensorMap. Internal.
#pragma once

#include <array>
#include <cstdint>

namespace fp8check::emulator {

struct TiledMap {
  static constexpr int kMaxRank = 5;
  /// Numbered as CUtensorMapDataType.
  enum class Element : uint8_t {
    u8,
    u16,
    u32,
    s32,
    u64,
    s64,
    f16,
    f32,
    f64,
    bf16,
    f32_ftz,
    tf32,
    tf32_ftz
  };

  uint64_t address = 0;
  uint8_t rank = 0;
  Element element = Element::u8;
  uint8_t unused = 0;  ///< CUTLASS clears a bit of it, for a driver's sake.
  uint8_t interleave = 0;
  uint8_t swizzle = 0;  ///< Rows of 16 << swizzle bytes, or none.
  uint8_t fills_with_nan = 0;
  std::array<uint64_t, kMaxRank> sizes = {};
  std::array<uint64_t, kMaxRank - 1> strides = {};  ///< In bytes, from the second dimension on.
  std::array<uint32_t, kMaxRank> box = {};
  std::array<uint32_t, kMaxRank> steps = {1, 1, 1, 1, 1};

  [[nodiscard]] constexpr int element_bytes() const {
    constexpr std::array kBytes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    return kBytes.at(static_cast<size_t>(element));
  }

  /// Why the driver would refuse it, or null.
  [[nodiscard]] constexpr const char* objection() const {
    if (rank < 1 || rank > kMaxRank) return "its rank is not 1 to 5";
    if (element > Element::tf32_ftz || swizzle > 3 || interleave > 2 || fills_with_nan > 1) {
      return "its type, swizzle, interleave or fill is none that sm_90 has";
    }
    if (address % 16 != 0) return "its address is no multiple of 16";
    for (int i = 0; i < rank; ++i) {
      if (sizes[i] < 1 || sizes[i] > uint64_t{1} << 32) return "a size is not 1 to 2^32";
      if (box[i] < 1 || box[i] > 256) return "a side of its box is not 1 to 256";
      if (steps[i] < 1 || steps[i] > 8) return "an element stride is not 1 to 8";
      if (i > 0 && (strides[i - 1] % 16 != 0 || strides[i - 1] >> 40 != 0)) {
        return "a stride is no multiple of 16 bytes below 2^40";
      }
    }
    const uint32_t row_bytes = box[0] * element_bytes();
    if (interleave == 0 && row_bytes % 16 != 0) return "its box's rows are no multiple of 16 bytes";
    if (interleave == 0 && swizzle != 0 && row_bytes > 16U << swizzle) {
      return "its box's rows are wider than its swizzle";
    }
    return fills_with_nan != 0 && element < Element::f16 ? "integers have no NaN" : nullptr;
  }
};
static_assert(sizeof(TiledMap) == 128);

}  // namespace fp8check::emulator
