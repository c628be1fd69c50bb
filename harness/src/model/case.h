// A Case is plain data that fixes one call of a kernel, down to every byte of its buffers.
// docs/cases.md describes its text form.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fp8check/kernels/gemm.h"
#include "fp8check/reference/formats.h"

namespace fp8check::harness {

using kernels::Accumulation;
using kernels::Layout;
using kernels::Multicast;
using kernels::Scaling;
using reference::Type;

enum class Operation : uint8_t {
  gemm,
  quantize,
  amax,
  fused_gemm,
  linear_forward,
  linear_backward
};
inline constexpr std::array kOperations{Operation::gemm,           Operation::quantize,
                                        Operation::amax,           Operation::fused_gemm,
                                        Operation::linear_forward, Operation::linear_backward};

/// Whether its sizes are m, n and k, and not rows and cols.
constexpr bool multiplies(Operation operation) {
  return operation != Operation::quantize && operation != Operation::amax;
}

enum class Values : uint8_t {
  normal,
  wide,
  cancelling,
  ties,
  subnormal,
  saturating,
  special,
  exact,
  ones,
  revealing,
};
enum class ScaleValues : uint8_t { random, pow2, extreme, one };
/// How the kernel is run: once; several times; behind other work on its stream; from a graph.
enum class Way : uint8_t { plain, repeat, stream, graph };
enum class Poison : uint8_t { nan, huge };
/// Which end of every buffer lies against an unmapped page.
enum class Fence : uint8_t { none, end, start };
enum class Bias : uint8_t { none, e4m3, e5m2, bf16, f16, f32 };
enum class ScaleSource : uint8_t { given, current, delayed };
/// `needed` finds the delayed scale at its floor, and `idle` does not.
enum class WarmStart : uint8_t { no, idle, needed };
enum class Transpose : uint8_t { none, also, only };
enum class AmaxSlot : uint8_t { overwrite, accumulate, none };
/// What a linear call is given. With `saved`, a backward case runs the forward pass first.
enum class Route : uint8_t { workspace, fused, saved };

struct Tensor {
  Type type = Type::e4m3;
  Layout layout = Layout::row;
  int64_t ld = 0;      ///< Zero means dense.
  int64_t offset = 0;  ///< Elements past a multiple of 256 bytes.

  friend bool operator==(const Tensor&, const Tensor&) = default;
};

struct Case {
  Operation operation = Operation::gemm;
  std::string kernel;  ///< Empty means each of ours that does the operation.

  // Products. Where `a` and `b` are BF16, as a linear layer's x and w, `type` is what they become.
  int64_t m = 16;
  int64_t n = 16;
  int64_t k = 32;
  Tensor a;
  Tensor b;
  Tensor scale_a;
  Tensor scale_b;
  Bias bias = Bias::none;
  int64_t bias_stride = 1;
  int64_t bias_offset = 0;
  int64_t bias_scale_offset = 0;
  int64_t out_scale_offset = 0;
  int64_t workspace_offset = 0;
  Accumulation accumulation = Accumulation::promoted;
  bool invariant = false;
  int tile_m = 0;
  int tile_n = 0;
  int split = 0;
  Multicast multicast = Multicast::automatic;

  // Linear.
  Route route = Route::workspace;
  Tensor g;
  Tensor grad_x;  ///< Of the type of `out`, as are the other gradients.
  Tensor grad_w;
  bool wants_grad_x = true;
  bool wants_grad_w = true;
  bool wants_grad_bias = true;

  // Quantize and amax.
  int64_t rows = 1;
  int64_t cols = 32;
  Tensor x{Type::bf16};
  Tensor transposed;
  Tensor scale;
  ScaleSource source = ScaleSource::given;
  bool square_blocks = false;
  Transpose transpose = Transpose::none;
  int margin = 0;
  int history = 16;
  int64_t position = 0;
  WarmStart warm_start = WarmStart::no;
  AmaxSlot amax = AmaxSlot::overwrite;
  int64_t amax_offset = 0;

  // All.
  Tensor out{Type::bf16};
  Scaling scaling = Scaling::tensor;
  Values values = Values::normal;
  ScaleValues scales = ScaleValues::random;
  Poison poison = Poison::nan;
  Fence fence = Fence::none;
  Way way = Way::plain;
  int max_blocks = 0;
  int64_t seed = 0;

  /// What a line that holds only the operation's name means.
  static Case defaults(Operation operation);

  [[nodiscard]] std::optional<Type> bias_type() const {
    if (bias == Bias::none) return std::nullopt;
    return static_cast<Type>(static_cast<int>(bias) - 1);
  }

  friend bool operator==(const Case&, const Case&) = default;
};

std::string_view name_of(Operation operation);

/// One line, with the keys that differ from their defaults.
std::string to_text(const Case& c);
/// Throws InputError, naming the key or value at fault.
Case parse_case(std::string_view line);

/// Why the case makes no sense or passes a limit; nothing if it is sound.
std::optional<std::string> objection_to(const Case& c);

/// The length of an operand's lines in memory, which its leading dimension must hold.
inline int64_t line_length(const Tensor& operand, int64_t rows, int64_t cols) {
  return operand.layout == Layout::row ? cols : rows;
}

/// Roughly how long the case takes to check: multiplications, counted in whole tiles.
double work_of(const Case& c);
/// The bytes of its tensors, padding left out.
double bytes_of(const Case& c);

}  // namespace fp8check::harness
