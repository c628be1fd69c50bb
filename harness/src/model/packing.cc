#include "model/packing.h"

#include <fmt/core.h>

#include "model/generate.h"

namespace fp8check::harness {
namespace {

constexpr int64_t kBlocksTogether = 4;
constexpr int64_t kRowsInATile = 128;

bool is_swizzled(const TensorSpec& tensor) { return tensor.scales->packing == Packing::swizzled; }

TensorSpec packed_form_of(TensorSpec tensor) {
  const int64_t fours = reference::ceil_div(tensor.cols(), kBlocksTogether);
  tensor.shape.back() = is_swizzled(tensor) ? fours * kBlocksTogether : fours;
  if (is_swizzled(tensor)) {
    tensor.shape.end()[-2] = round_up(tensor.rows(), kRowsInATile);
  } else {
    tensor.type = ElementType::i32;
  }
  return tensor;
}

/// Calls `visit(byte, item, row, block)` for each byte of the packed form as a dense Matrix, with
/// the place in the plain one that it stands for. That may lie in the padding.
template <class Visit>
void for_each_byte(const TensorSpec& tensor, Visit visit) {
  const int64_t rows = packed_form_of(tensor).rows();
  const int64_t blocks = round_up(tensor.cols(), kBlocksTogether);
  for (int64_t byte = 0; byte < tensor.items() * rows * blocks; ++byte) {
    const int64_t item = byte / (rows * blocks);
    const int64_t inside = byte % (rows * blocks);
    if (!is_swizzled(tensor)) {
      visit(byte, item, inside / blocks, inside % blocks);
      continue;
    }
    // A tile is 32 lines of 16 bytes. A line has four blocks for each of four rows, 32 apart.
    const int64_t tile = inside / (kRowsInATile * kBlocksTogether);
    const int64_t across = blocks / kBlocksTogether;
    visit(byte, item, tile / across * kRowsInATile + inside / 16 % 32 + inside / 4 % 4 * 32,
          tile % across * kBlocksTogether + inside % 4);
  }
}

}  // namespace

PlacedTensor as_given_to_a_kernel(const TensorSpec& tensor, const Case& c) {
  const Placement place = placement_of(tensor, c);
  if (!is_packed(tensor)) return {tensor, place};
  if (is_swizzled(tensor)) return {packed_form_of(tensor), {.offset = place.offset}};
  return {packed_form_of(tensor),
          {.layout = Layout::col, .ld = round_up(tensor.rows(), 4), .offset = place.offset}};
}

Matrix pack(const TensorSpec& tensor, const MatrixView& plain) {
  const TensorSpec form = packed_form_of(tensor);
  Matrix packed(carrier_of(form.type), form.items() * form.rows(), form.cols());
  for_each_byte(tensor, [&](int64_t byte, int64_t item, int64_t row, int64_t block) {
    if (row >= tensor.rows() || block >= tensor.cols()) return;
    packed.data()[byte] = static_cast<std::byte>(plain.bits(item * tensor.rows() + row, block));
  });
  return packed;
}

Unpacked unpack(const TensorSpec& tensor, const MatrixView& packed) {
  const Matrix dense = Matrix::copy_of(packed);
  Unpacked found{Matrix(carrier_of(tensor.type), tensor.items() * tensor.rows(), tensor.cols())};
  for_each_byte(tensor, [&](int64_t byte, int64_t item, int64_t row, int64_t block) {
    const auto code = static_cast<uint32_t>(dense.bytes()[byte]);
    if (row < tensor.rows() && block < tensor.cols()) {
      found.plain.set_bits(item * tensor.rows() + row, block, code);
    } else if (code == 0xFF && found.complaint.empty()) {
      found.complaint = fmt::format(
          "{}[{},{}] is NaN, in the padding around its {} x {} scales, which must be filled with "
          "finite values\n",
          tensor.name, row, block, tensor.rows(), tensor.cols());
    }
  });
  return found;
}

}  // namespace fp8check::harness
