// The peer of our linear layer in a benchmark.
#include <cmath>

#include "base/errors.h"
#include "engine/launch_modes.h"
#include "ops/gemm/cublaslt_library.h"
#include "ops/linear/subjects.h"

namespace fp8check::harness {
namespace {

struct Bf16Factor {
  MatrixView values;
  LtMatrix on_device;

  [[nodiscard]] Bf16Factor transposed() const {
    return {values.transposed(), on_device.transposed()};
  }
};

struct Bf16Product {
  std::string output;
  MatrixView a;
  MatrixView b;
  Launch launch;  ///< The fastest of its algorithms.
};

std::vector<Bf16Product> bf16_products(Trial& trial) {
  const Call call = trial.call(trial.spec());
  const auto factor = [&](const char* name) {
    return Bf16Factor{call.inputs.at(name), LtMatrix::of(*call.find(name))};
  };
  std::vector<Bf16Product> products;
  const auto add = [&](const char* name, const Bf16Factor& a, const Bf16Factor& b) {
    const Argument* const out = call.find(name);
    if (out == nullptr) return;
    Matmul matmul(call.stream, a.on_device, b.on_device, LtMatrix::of(*out));
    products.push_back({name, a.values, b.values, fastest_of(trial.device(), matmul.launches())});
  };
  try {
    add("out", factor("x"), factor("w"));
    if (call.find("g") == nullptr) return products;
    add("grad_x", factor("g"), factor("w").transposed());
    add("grad_w", factor("g").transposed(), factor("x").transposed());
  } catch (const Declined& declined) {
    throw InputError("cuBLASLt has no BF16 peer for '" + to_text(call.spec) +
                     "': " + declined.reason);
  }
  return products;
}

/// BF16 has no model here, so this only shows that the peer does the same job: a diagonal of the
/// output is within its rounding of the product.
bool is_close(const Bf16Product& product, const MatrixView& out) {
  for (int64_t i = 0; i < std::max(out.rows, out.cols); i += kBenchmarkRowStep) {
    double sum = 0;
    double mass = 0;
    for (int64_t k = 0; k < product.a.cols; ++k) {
      const double term = double{product.a(i % out.rows, k)} * product.b(i % out.cols, k);
      sum += term;
      mass += std::abs(term);
    }
    const double error = std::abs(out(i % out.rows, i % out.cols) - sum);
    if (!(error <= 0x1p-7 * std::abs(sum) + 0x1p-14 * mass)) return false;
  }
  return true;
}

}  // namespace

Peer bf16_peer(Trial& ours) {
  const std::vector<Bf16Product> products = bf16_products(ours);
  const Launch launch = [products] {
    for (const Bf16Product& product : products) {
      if (LaunchStatus status = product.launch(); !status.ok()) return status;
    }
    return LaunchStatus();
  };
  const Outcome outcome = execute(ours, launch);
  Peer peer{"cuBLASLt in BF16", launch, {outcome.verdict, "", outcome.detail}};
  if (outcome.verdict != Verdict::exact) return peer;
  peer.judgement = {Verdict::bounded};
  for (const Bf16Product& product : products) {
    if (is_close(product, ours.output(product.output))) continue;
    peer.judgement = {Verdict::wrong, "", product.output + " is not the BF16 product\n"};
  }
  return peer;
}

}  // namespace fp8check::harness
