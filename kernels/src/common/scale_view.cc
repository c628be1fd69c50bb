#include "common/scale_view.h"

#include "common/arguments.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

/// The scales of one matrix in memory, in elements.
struct Lines {
  int64_t count = 1;
  int64_t length = 1;
  int64_t ld = 0;
};

Lines lines_of(const Scales& scales, int64_t rows, int64_t blocks) {
  const int64_t fours = ceil_div(blocks, kPackedBlocks);
  switch (scales.layout) {
    case ScaleLayout::row: return {rows, blocks, scales.ld};
    case ScaleLayout::col: return {blocks, rows, scales.ld};
    case ScaleLayout::packed: return {fours, round_up(rows, 4) * kPackedBlocks};
    default: return {round_up(rows, kSwizzledRows), fours * kPackedBlocks};
  }
}

void set_block_strides(ScaleLayout layout, int64_t pitch, ScaleView& view) {
  const int64_t element = bytes_of(view.type);
  view.swizzled = layout == ScaleLayout::swizzled;
  view.row_stride = layout == ScaleLayout::row      ? pitch
                    : layout == ScaleLayout::col    ? element
                    : layout == ScaleLayout::packed ? kPackedBlocks
                                                    : kSwizzledRows * pitch;
  view.block_stride = layout == ScaleLayout::col ? pitch : element;
  view.four_blocks_stride = layout == ScaleLayout::packed ? pitch
                            : view.swizzled               ? int64_t{kSwizzledRows} * kPackedBlocks
                                                          : kPackedBlocks * view.block_stride;
}

}  // namespace

Status view_scales(const Scales& scales, int64_t items, int64_t rows, int64_t cols,
                   const char* argument, ScaleView& view) {
  using enum ScaleKind;
  const ScaleKind kind = scales.kind;
  FP8CHECK_TRY(require(kind != unset && kind <= block_32x32, argument, "has no known kind"));
  view = {};
  if (kind == none) return {};
  FP8CHECK_TRY(require(scales.type <= ScaleType::e8m0, argument, "has an unknown type"));
  view = {.data = static_cast<const uint8_t*>(scales.data),
          .type = scales.type,
          .has_rows = kind != tensor};

  Lines lines{kind == row ? rows : 1};
  if (kind > row) {
    FP8CHECK_TRY(
        require(scales.layout <= ScaleLayout::swizzled, argument, "has an unknown layout"));
    FP8CHECK_TRY(require(scales.layout <= ScaleLayout::col || scales.type == ScaleType::e8m0,
                         argument, "must be E8M0 to be packed or swizzled"));
    view.col_shift = kind <= block_128x128 ? 7 : 5;
    view.depth = 1 << view.col_shift;
    view.row_shift = kind == block_128x128 || kind == block_32x32 ? view.col_shift : 0;
    lines = lines_of(scales, ceil_div(rows, 1 << view.row_shift), ceil_div(cols, view.depth));
  }

  constexpr std::array kAsWide{Type::f32, Type::bf16, Type::e4m3};
  FP8CHECK_TRY(require(lines.count <= kMaxSize / larger<int64_t>(items, 1), argument,
                       "spans more than 2^56 elements"));
  const Strided all(scales.data, kAsWide.at(static_cast<size_t>(scales.type)), items * lines.count,
                    lines.length, lines.ld);
  FP8CHECK_TRY(all.check(argument));
  const int64_t pitch = all.ld * bytes_of(scales.type);
  view.item_stride = items > 1 ? lines.count * pitch : 0;
  view.row_stride = view.has_rows ? pitch : 0;
  if (kind > row) set_block_strides(scales.layout, pitch, view);
  return {};
}

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
