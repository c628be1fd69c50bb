#include "model/key.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "fp8check/kernels/quantize.h"

namespace fp8check::harness {
namespace {

using Operations = std::vector<Operation>;

constexpr int64_t kMaxSize = int64_t{1} << 34;
constexpr int64_t kMaxOffset = 4096;

/// Reads and writes the member of a Case that a path of member pointers leads to.
template <auto... kPath>
struct Member {
  static int64_t get(const Case& c) { return static_cast<int64_t>((c.*....*kPath)); }
  static void set(Case& c, int64_t value) {
    auto& member = (c.*....*kPath);
    member = static_cast<std::remove_reference_t<decltype(member)>>(value);
  }
};

template <auto... kPath>
Key number(std::string_view name, const Operations& operations, int64_t max, int64_t min = 0) {
  return {name, operations, Member<kPath...>::get, Member<kPath...>::set, {}, min, max};
}

template <auto kMember>
Key size(std::string_view name, const Operations& operations) {
  Key key = number<kMember>(name, operations, kMaxSize);
  key.is_size = true;
  return key;
}

template <auto... kPath>
Key choice(std::string_view name, const Operations& operations,
           const std::vector<std::string_view>& choices) {
  Key key = number<kPath...>(name, operations, std::ssize(choices) - 1);
  key.choices = choices;
  return key;
}

Operations operator+(Operations left, const Operations& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::vector<Key> all_keys() {
  const Operations gemm{Operation::gemm};
  const Operations fused{Operation::fused_gemm};
  const Operations forward{Operation::linear_forward};
  const Operations backward{Operation::linear_backward};
  const Operations quantize{Operation::quantize};
  const Operations gemms = gemm + fused;
  const Operations linear = forward + backward;
  const Operations products = gemms + linear;
  const Operations adds_bias = gemms + forward;
  const Operations reads_x{Operation::quantize, Operation::amax};
  const Operations writes_out = adds_bias + quantize;
  const Operations all = products + reads_x;
  const std::vector<std::string_view> types{"e4m3", "e5m2", "bf16", "f16", "f32"};
  const std::vector<std::string_view> fp8{"e4m3", "e5m2"};
  const std::vector<std::string_view> layouts{"row", "col"};
  const std::vector<std::string_view> no_yes{"no", "yes"};
  return {
      size<&Case::m>("m", products),
      size<&Case::n>("n", products),
      size<&Case::k>("k", products),
      size<&Case::rows>("rows", reads_x),
      size<&Case::cols>("cols", reads_x),
      choice<&Case::route>("route", linear, {"workspace", "fused", "saved"}),
      choice<&Case::a, &Tensor::type>("a.type", gemm, fp8),
      choice<&Case::a, &Tensor::type>("a.fp8", fused, fp8),
      choice<&Case::a, &Tensor::layout>("a.layout", gemms, layouts),
      number<&Case::a, &Tensor::ld>("a.ld", gemms, kMaxSize),
      number<&Case::a, &Tensor::offset>("a.offset", gemms, kMaxOffset),
      choice<&Case::b, &Tensor::type>("b.type", gemm, fp8),
      choice<&Case::b, &Tensor::type>("b.fp8", fused, fp8),
      choice<&Case::b, &Tensor::layout>("b.layout", gemms, layouts),
      number<&Case::b, &Tensor::ld>("b.ld", gemms, kMaxSize),
      number<&Case::b, &Tensor::offset>("b.offset", gemms, kMaxOffset),
      choice<&Case::g, &Tensor::type>("g.fp8", backward, fp8),
      choice<&Case::g, &Tensor::layout>("g.layout", backward, layouts),
      number<&Case::g, &Tensor::ld>("g.ld", backward, kMaxSize),
      number<&Case::g, &Tensor::offset>("g.offset", backward, kMaxOffset),
      choice<&Case::a, &Tensor::type>("x.fp8", linear, fp8),
      choice<&Case::a, &Tensor::layout>("x.layout", linear, layouts),
      number<&Case::a, &Tensor::ld>("x.ld", linear, kMaxSize),
      number<&Case::a, &Tensor::offset>("x.offset", linear, kMaxOffset),
      choice<&Case::b, &Tensor::type>("w.fp8", linear, fp8),
      choice<&Case::b, &Tensor::layout>("w.layout", linear, layouts),
      number<&Case::b, &Tensor::ld>("w.ld", linear, kMaxSize),
      number<&Case::b, &Tensor::offset>("w.offset", linear, kMaxOffset),
      choice<&Case::x, &Tensor::type>("x.type", reads_x, types),
      number<&Case::x, &Tensor::ld>("x.ld", reads_x, kMaxSize),
      number<&Case::x, &Tensor::offset>("x.offset", reads_x, kMaxOffset),
      choice<&Case::out, &Tensor::type>("out.type", writes_out, types),
      number<&Case::out, &Tensor::ld>("out.ld", writes_out, kMaxSize),
      number<&Case::out, &Tensor::offset>("out.offset", writes_out, kMaxOffset),
      number<&Case::out_scale_offset>("out_scale.offset", adds_bias, kMaxOffset),
      choice<&Case::out, &Tensor::type>("grad.type", backward, types),
      choice<&Case::wants_grad_x>("grad_x", backward, no_yes),
      number<&Case::grad_x, &Tensor::ld>("grad_x.ld", backward, kMaxSize),
      number<&Case::grad_x, &Tensor::offset>("grad_x.offset", backward, kMaxOffset),
      choice<&Case::wants_grad_w>("grad_w", backward, no_yes),
      number<&Case::grad_w, &Tensor::ld>("grad_w.ld", backward, kMaxSize),
      number<&Case::grad_w, &Tensor::offset>("grad_w.offset", backward, kMaxOffset),
      choice<&Case::wants_grad_bias>("grad_bias", backward, no_yes),
      number<&Case::bias_offset>("grad_bias.offset", backward, kMaxOffset),
      choice<&Case::transpose>("transpose", quantize, {"none", "also", "only"}),
      number<&Case::transposed, &Tensor::ld>("transposed.ld", quantize, kMaxSize),
      number<&Case::transposed, &Tensor::offset>("transposed.offset", quantize, kMaxOffset),
      choice<&Case::scaling>("scaling", gemm + quantize, {"tensor", "row", "block"}),
      choice<&Case::square_blocks>("block", quantize, {"1x128", "128x128"}),
      choice<&Case::source>("scale", quantize, {"given", "current", "delayed"}),
      choice<&Case::scale, &Tensor::layout>("scale.layout", quantize, layouts),
      number<&Case::scale, &Tensor::offset>("scale.offset", quantize + fused + linear, kMaxOffset),
      number<&Case::margin>("margin", quantize, kernels::kMaxMargin, -kernels::kMaxMargin),
      number<&Case::history>("history", quantize, kernels::kMaxHistoryLength, 1),
      number<&Case::position>("position", quantize, std::numeric_limits<uint32_t>::max()),
      choice<&Case::warm_start>("warm_start", quantize, {"no", "idle", "needed"}),
      choice<&Case::amax>("amax", reads_x + fused + linear, {"overwrite", "accumulate", "none"}),
      number<&Case::amax_offset>("amax.offset", reads_x + fused + linear, kMaxOffset),
      choice<&Case::scale_a, &Tensor::layout>("scale_a.layout", gemm, layouts),
      number<&Case::scale_a, &Tensor::offset>("scale_a.offset", gemm, kMaxOffset),
      choice<&Case::scale_b, &Tensor::layout>("scale_b.layout", gemm, layouts),
      number<&Case::scale_b, &Tensor::offset>("scale_b.offset", gemm, kMaxOffset),
      choice<&Case::bias>("bias", adds_bias, {"none", "e4m3", "e5m2", "bf16", "f16", "f32"}),
      number<&Case::bias_stride>("bias.stride", adds_bias, kMaxSize, 1),
      number<&Case::bias_offset>("bias.offset", adds_bias, kMaxOffset),
      number<&Case::bias_scale_offset>("bias_scale.offset", adds_bias, kMaxOffset),
      choice<&Case::accumulation>("accumulation", gemms, {"promoted", "fast"}),
      choice<&Case::invariant>("invariant", gemm + linear, no_yes),
      number<&Case::workspace_offset>("workspace.offset", gemm + linear, kMaxOffset),
      number<&Case::tile_m>("tile.m", products, 1024),
      number<&Case::tile_n>("tile.n", products, 1024),
      number<&Case::split>("split", gemm, 1024),
      choice<&Case::multicast>("multicast", gemm, {"auto", "none", "a", "b"}),
      number<&Case::max_blocks>("blocks", all, 1 << 30),
      choice<&Case::values>("values", all,
                            {"normal", "wide", "cancelling", "ties", "subnormal", "saturating",
                             "special", "exact", "ones", "revealing"}),
      choice<&Case::scales>("scales", products + quantize, {"random", "pow2", "extreme", "one"}),
      choice<&Case::poison>("poison", all, {"nan", "huge"}),
      choice<&Case::fence>("fence", all, {"none", "end", "start"}),
      choice<&Case::way>("launch", all, {"plain", "repeat", "stream", "graph"}),
      number<&Case::seed>("seed", all, std::numeric_limits<int64_t>::max()),
  };
}

}  // namespace

std::span<const Key> keys_of(Operation operation) {
  static const auto by_operation = [] {
    std::array<std::vector<Key>, kOperations.size()> keys;
    for (const Key& key : all_keys()) {
      for (const Operation each : key.operations) keys.at(static_cast<size_t>(each)).push_back(key);
    }
    return keys;
  }();
  return by_operation.at(static_cast<size_t>(operation));
}

std::string describe_values(const Key& key) {
  if (key.choices.empty()) return fmt::format("{} to {}", key.min, key.max);
  return fmt::format("{}", fmt::join(key.choices, ", "));
}

}  // namespace fp8check::harness
