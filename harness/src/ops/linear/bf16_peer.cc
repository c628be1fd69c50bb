#include "ops/linear/bf16_peer.h"

#include "base/errors.h"
#include "ops/gemm/cublaslt_library.h"

namespace fp8check::harness {

std::vector<Bf16Product> bf16_products(LinearTrial& trial) {
  struct Side {
    MatrixView values;
    LtMatrix on_device;

    [[nodiscard]] Side transposed() const {
      Side side{values.transposed(), on_device};
      side.on_device.place.layout =
          on_device.place.layout == Layout::row ? Layout::col : Layout::row;
      return side;
    }
  };
  std::vector<Bf16Product> products;
  const auto add = [&](const char* name, const Side& a, const Side& b,
                       const kernels::GemmOutput& out) {
    if (out.data == nullptr) return;
    Matmul matmul(trial.device(), a.values.rows, b.values.rows, a.values.cols, a.on_device,
                  b.on_device, {out.data, trial.spec().out.type, {.ld = out.ld}});
    products.push_back({name, a.values, b.values, matmul.launches()});
  };

  const Case& c = trial.spec();
  const Side x{trial.input(Role::a).values, {trial.forward_args().x.data, Type::bf16, c.a}};
  const Side w{trial.input(Role::b).values, {trial.forward_args().w.data, Type::bf16, c.b}};
  try {
    add("out", x, w, trial.forward_args().out);
    if (c.operation != Operation::linear_backward) return products;
    const Side g{trial.input(Role::g).values, {trial.backward_args().g.data, Type::bf16, c.g}};
    add("grad_x", g, w.transposed(), trial.backward_args().grad_x);
    add("grad_w", g.transposed(), x.transposed(), trial.backward_args().grad_w);
  } catch (const Declined& declined) {
    throw InputError("cuBLASLt has no BF16 peer for '" + to_text(c) + "': " + declined.reason);
  }
  return products;
}

}  // namespace fp8check::harness
