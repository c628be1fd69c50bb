// The hardware evaluates a quadratic over each 128th of a binade. Its coefficients, its bias and
// the cut of its squarer are as Benjamin Carleton measured them: github.com/bcarlet/ptx-math.
#include "fp8check/reference/approximate.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace fp8check::reference {
namespace {

constexpr int kOffsetBits = 16;  ///< Of the fraction, below those that choose the segment.
constexpr int kSegments = 1 << (23 - kOffsetBits);

/// In units of 2^-26.
constexpr std::array<uint32_t, kSegments> kValues{
    67108861, 66588639, 66076419, 65572018, 65075259, 64585973, 64103989, 63629143, 63161281,
    62700251, 62245902, 61798088, 61356674, 60921521, 60492496, 60069471, 59652322, 59240927,
    58835167, 58434927, 58040096, 57650566, 57266228, 56886983, 56512726, 56143363, 55778795,
    55418931, 55063683, 54712958, 54366674, 54024744, 53687090, 53353630, 53024285, 52698984,
    52377648, 52060209, 51746593, 51436734, 51130562, 50828014, 50529026, 50233535, 49941479,
    49652800, 49367439, 49085339, 48806446, 48530702, 48258057, 47988461, 47721858, 47458201,
    47197441, 46939531, 46684426, 46432079, 46182443, 45935477, 45691140, 45449389, 45210182,
    44973478, 44739241, 44507433, 44278013, 44050945, 43826196, 43603727, 43383507, 43165500,
    42949672, 42735992, 42524427, 42314947, 42107522, 41902119, 41698711, 41497267, 41297761,
    41100165, 40904450, 40710590, 40518558, 40328330, 40139880, 39953183, 39768215, 39584952,
    39403368, 39223445, 39045156, 38868481, 38693398, 38519885, 38347921, 38177486, 38008560,
    37841120, 37675151, 37510630, 37347540, 37185863, 37025579, 36866670, 36709121, 36552912,
    36398027, 36244449, 36092161, 35941148, 35791393, 35642881, 35495596, 35349525, 35204649,
    35060956, 34918433, 34777061, 34636832, 34497729, 34359738, 34222846, 34087041, 33952310,
    33818638, 33686016};
/// In units of -2^-16.
constexpr std::array<uint16_t, kSegments> kSlopes{
    65534, 64522, 63533, 62567, 61622, 60699, 59797, 58914, 58051, 57207, 56381, 55572, 54781,
    54007, 53249, 52507, 51780, 51068, 50371, 49688, 49019, 48363, 47721, 47091, 46473, 45868,
    45274, 44692, 44121, 43560, 43011, 42471, 41942, 41423, 40913, 40412, 39921, 39439, 38965,
    38500, 38043, 37594, 37153, 36720, 36294, 35876, 35464, 35060, 34663, 34272, 33888, 33511,
    33140, 32774, 32415, 32062, 31714, 31373, 31036, 30705, 30379, 30059, 29743, 29432, 29127,
    28826, 28529, 28237, 27950, 27667, 27388, 27114, 26843, 26577, 26314, 26056, 25801, 25550,
    25302, 25058, 24818, 24581, 24348, 24117, 23890, 23667, 23446, 23228, 23014, 22802, 22593,
    22388, 22184, 21984, 21787, 21592, 21399, 21209, 21022, 20837, 20655, 20475, 20297, 20122,
    19949, 19778, 19609, 19443, 19278, 19116, 18956, 18797, 18641, 18487, 18334, 18184, 18035,
    17888, 17743, 17600, 17458, 17318, 17180, 17043, 16908, 16775, 16643, 16513};
/// In units of 2^-10.
constexpr std::array<uint16_t, kSegments> kCurvatures{
    1013, 989, 966, 945, 923, 902, 883, 863, 845, 827, 809, 791, 774, 758, 742, 727, 711, 696, 682,
    669,  656, 642, 631, 618, 605, 594, 582, 572, 561, 549, 540, 529, 519, 510, 501, 490, 482, 474,
    465,  457, 449, 441, 433, 426, 418, 412, 403, 397, 390, 383, 377, 371, 366, 358, 353, 348, 341,
    337,  331, 326, 320, 316, 310, 305, 302, 297, 291, 287, 283, 279, 274, 271, 266, 263, 258, 256,
    251,  248, 243, 240, 237, 233, 231, 226, 223, 222, 218, 214, 212, 208, 205, 204, 199, 197, 196,
    193,  189, 186, 184, 182, 180, 178, 175, 173, 171, 169, 166, 165, 161, 160, 159, 155, 154, 153,
    150,  149, 147, 145, 143, 143, 140, 138, 137, 135, 133, 132, 131, 130};
/// In units of 2^-39. It stands in for rounding, since the sum is truncated.
constexpr uint64_t kBias = 26599;

/// Of 1.fraction, so it lies in (1/2, 1].
float reciprocal_of_significand(uint32_t fraction) {
  const uint32_t segment = fraction >> kOffsetBits;
  const uint64_t offset = fraction % (1 << kOffsetBits);
  const uint64_t sum = (uint64_t{kValues[segment]} << 13) - kSlopes[segment] * offset +
                       uint64_t{kCurvatures[segment]} * internal::truncated_square(2 * offset) +
                       kBias;
  return static_cast<float>(static_cast<int32_t>(sum >> 15)) * 0x1p-24F;
}

}  // namespace

uint32_t internal::truncated_square(uint32_t offset) {
  constexpr int kBits = 17;
  static const auto squares = [] {
    std::vector<uint16_t> all(1 << kBits);
    for (uint64_t each = 0; each < all.size(); ++each) {
      for (int bit = 0; bit < kBits; ++bit) {
        // The bit times itself, and twice its product with the bits above it.
        const uint64_t products = ((each >> (bit + 1) << 2) | 1) << (2 * bit);
        all[each] += (each >> bit & 1) * (products >> 19);
      }
    }
    return all;
  }();
  return squares[offset];
}

float approximate_reciprocal(float x) {
  const float magnitude = std::abs(x);
  if (std::isnan(x)) return x;
  if (magnitude < 0x1p-126F) return std::copysign(std::numeric_limits<float>::infinity(), x);
  if (magnitude > 0x1p126F) return std::copysign(0.0F, x);
  const auto bits = std::bit_cast<uint32_t>(magnitude);
  const auto inverse_power = std::bit_cast<float>((254 - (bits >> 23)) << 23);
  return std::copysign(reciprocal_of_significand(bits & 0x7FFFFF) * inverse_power, x);
}

ApproximateDivisor::ApproximateDivisor(float divisor)
    : prescale(std::abs(divisor) > 0x1p126F    ? 0.25F
               : std::abs(divisor) < 0x1p-126F ? 0x1p24F
                                               : 1),
      reciprocal(approximate_reciprocal(divisor * prescale)) {}

float approximate_quotient(float dividend, float divisor) {
  const ApproximateDivisor by(divisor);
  return dividend * by.prescale * by.reciprocal;
}

}  // namespace fp8check::reference
