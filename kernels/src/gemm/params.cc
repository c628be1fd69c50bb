#include "gemm/params.h"

#include "common/arguments.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

/// Matrices of one shape, `stride` elements apart.
struct Stack {
  Strided item;
  int64_t count;
  int64_t stride = 0;

  /// Checks it, and sets the stride. An `ld` of a single line still says where the next item lies.
  Status read(int64_t given_ld, int64_t given_stride, const char* argument) {
    if (count == 0) item.lines = 0;
    FP8CHECK_TRY(item.check(argument));
    if (count <= 1 || item.empty()) return {};
    stride = given_stride != 0 ? given_stride : item.lines * larger(given_ld, item.ld);
    FP8CHECK_TRY(require(stride >= (item.lines - 1) * item.ld + item.length, argument,
                         "has a stride shorter than its items"));
    return require(stride <= kMaxSize / count, argument, "spans more than 2^56 elements");
  }

  [[nodiscard]] int64_t stride_bytes() const { return stride * bytes_of(item.type); }
  [[nodiscard]] bool lines_aligned(int bytes) const {
    return item.lines_aligned(bytes) && stride_bytes() % bytes == 0;
  }
  [[nodiscard]] Extent extent() const {
    return {item.extent().begin, item.extent().end + (count - 1) * stride_bytes()};
  }
};

struct Side {
  const GemmOperand& given;
  int64_t rows;
  int64_t items;
  int64_t stride;
  const char* name;
  const char* scale_name;
};

Status read_operand(const Side& side, bool wide, int64_t k, Operand& operand) {
  const GemmOperand& given = side.given;
  FP8CHECK_TRY(require(is_fp8(given.type), side.name, "must be E4M3 or E5M2"));
  const Type stored = wide ? Type::bf16 : given.type;
  const bool k_contiguous = given.layout == Layout::row;
  Stack lines{
      {given.data, stored, k_contiguous ? side.rows : k, k_contiguous ? k : side.rows, given.ld},
      side.items};
  FP8CHECK_TRY(lines.read(given.ld, side.stride, side.name));
  const int64_t ld = lines.item.ld * bytes_of(stored);
  operand = {.data = static_cast<const uint8_t*>(given.data),
             .extent = lines.extent(),
             .rows = side.rows,
             .k = k,
             // cp.async and TMA want even the lines that are not there to be aligned.
             .ld = lines.item.lines <= 1 ? round_up(ld, 16) : ld,
             .items = side.items,
             .item_stride = lines.stride_bytes(),
             .type = given.type,
             .k_contiguous = k_contiguous,
             .aligned = lines.lines_aligned(16)};
  return {};
}

Status read_scales(const GroupedGemmArgs& args, const Side& side, ScaleKind of_blocks,
                   ScaleView& view) {
  const GemmOperand& given = side.given;
  const Scaling scaling = args.gemm.scaling;
  Scales scales = given.scales;
  if (scales.kind == ScaleKind::unset) {
    scales = {.data = given.scale,
              .kind = scaling == Scaling::block ? of_blocks
                      : given.scale == nullptr  ? ScaleKind::none
                      : scaling == Scaling::row ? ScaleKind::row
                                                : ScaleKind::tensor,
              .layout = given.scale_layout == Layout::row ? ScaleLayout::row : ScaleLayout::col};
  }
  return view_scales(scales, args.shared_scales ? 1 : side.items, side.rows, args.gemm.k,
                     side.scale_name, view);
}

Status check_bias(const GemmBias& bias, int64_t n) {
  if (bias.data == nullptr) return {};
  FP8CHECK_TRY(check_size(bias.stride, "bias.stride"));
  FP8CHECK_TRY(Strided(bias.data, bias.type, n, 1, bias.stride).check("bias"));
  FP8CHECK_TRY(require(bias.scale == nullptr || is_fp8(bias.type), "bias.scale",
                       "applies to an FP8 bias only"));
  return check_optional_floats(bias.scale, "bias.scale");
}

Status read_epilogue(const GemmArgs& args, int64_t items, int64_t stride, Epilogue& e) {
  Stack out{{args.out.data, args.out.type, args.m, args.n, args.out.ld}, items};
  FP8CHECK_TRY(out.read(args.out.ld, stride, "out"));
  FP8CHECK_TRY(require(args.out.scale == nullptr || is_fp8(args.out.type), "out.scale",
                       "applies to an FP8 output only"));
  FP8CHECK_TRY(check_optional_floats(args.out.scale, "out.scale"));
  FP8CHECK_TRY(check_bias(args.bias, args.n));
  FP8CHECK_TRY(require(!args.accumulate || (args.bias.data == nullptr && !is_fp8(args.out.type)),
                       "accumulate", "takes no bias and no FP8 output"));
  e.m = args.m;
  e.n = args.n;
  e.bias = args.bias;
  e.out = args.out;
  e.out.ld = out.item.ld;
  e.out_stride = out.stride;
  e.out_in_fours = out.lines_aligned(4 * bytes_of(args.out.type));
  e.out_aligned = out.lines_aligned(16);
  e.accumulates = args.accumulate;
  e.missing_bias = args.accumulate ? -0.0F : 0.0F;
  return {};
}

Status read_groups(const GroupedGemmArgs& args, Groups& groups) {
  const int64_t m = args.gemm.m;
  FP8CHECK_TRY(require(args.grouping <= Grouping::masked, "grouping", "is unknown"));
  FP8CHECK_TRY(check_size(args.groups, "groups"));
  FP8CHECK_TRY(check_size(args.expected_rows, "expected_rows"));
  groups = {args.grouping, static_cast<int>(args.groups), args.rows};
  const bool is_one_gemm = args.groups == 1 && !groups.are_ragged();
  const int64_t items = args.grouping == Grouping::offsets ? 1 : larger<int64_t>(args.groups, 1);
  FP8CHECK_TRY(require(is_one_gemm || larger(args.groups, m) <= kMaxSide / items, "groups",
                       "have more than 2^31 - 1024 rows in all"));
  groups.expected_rows = args.grouping == Grouping::offsets
                             ? ceil_div(m, larger<int64_t>(args.groups, 1))
                         : args.expected_rows != 0 ? smaller(args.expected_rows, m)
                                                   : m;
  return groups.are_ragged() ? Strided(args.rows, Type::f32, 1, args.groups).check("rows")
                             : Status{};
}

/// One formula serves row scales and any that are coarser.
void choose_scaling(GemmParams& p) {
  Epilogue& e = p.epilogue;
  const int of_a = e.scale_a.depth;
  const int of_b = e.scale_b.depth;
  p.scale_depth = of_a == 0 || of_b == 0 ? of_a + of_b : smaller(of_a, of_b);
  e.scaling = p.scale_depth != 0                         ? Scaling::block
              : e.scale_a.has_rows || e.scale_b.has_rows ? Scaling::row
                                                         : Scaling::tensor;
}

}  // namespace

Status read_gemm_arguments(const GroupedGemmArgs& grouped, bool wide, GemmParams& p) {
  const GemmArgs& args = grouped.gemm;
  FP8CHECK_TRY(check_size(args.m, "m"));
  FP8CHECK_TRY(check_size(args.n, "n"));
  FP8CHECK_TRY(check_size(args.k, "k"));
  FP8CHECK_TRY(require(args.scaling <= Scaling::block, "scaling", "is unknown"));
  FP8CHECK_TRY(require(args.kernel <= GemmKernel::hopper, "kernel", "is unknown"));
  FP8CHECK_TRY(read_groups(grouped, p.groups));

  const bool by_offsets = grouped.grouping == Grouping::offsets;
  const Side a{args.a, args.m, by_offsets ? 1 : grouped.groups, grouped.a_stride, "a", "a.scale"};
  const Side b{args.b, args.n, grouped.groups, grouped.b_stride, "b", "b.scale"};
  Epilogue& e = p.epilogue;
  FP8CHECK_TRY(read_operand(a, wide, args.k, p.a));
  // A group starts at any row, and so anywhere in a line of the other layout.
  if (by_offsets && !p.a.k_contiguous) p.a.aligned = false;
  FP8CHECK_TRY(read_operand(b, wide, args.k, p.b));
  FP8CHECK_TRY(read_epilogue(args, a.items, grouped.out_stride, e));
  FP8CHECK_TRY(read_scales(grouped, a, ScaleKind::block_1x128, e.scale_a));
  FP8CHECK_TRY(read_scales(grouped, b, ScaleKind::block_128x128, e.scale_b));
  FP8CHECK_TRY(require(!by_offsets || e.scale_a.row_shift == 0, "a.scale",
                       "has blocks of several rows, which would span groups"));
  choose_scaling(p);
  p.promote = args.accumulation == Accumulation::promoted;
  return require(p.promote || e.scaling != Scaling::block, "accumulation",
                 "cannot be fast with block scales, which apply at each promotion");
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
