#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "fp8check/reference/approximate.h"
#include "fp8check/reference/formats.h"
#include "reference/approximate_on_gpu.h"

namespace fp8check::reference {
namespace {

bool have_the_same_bits(float left, float right) {
  return same_value(Type::f32, std::bit_cast<uint32_t>(left), std::bit_cast<uint32_t>(right));
}

TEST(GpuApproximate, ReciprocalAndDivisionEqualTheModelForEveryDivisor) {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) GTEST_SKIP() << "no GPU";
  constexpr uint32_t kBatch = 1 << 24;
  constexpr size_t kBytes = kBatch * sizeof(Approximations);
  void* on_device = nullptr;
  void* on_host = nullptr;
  ASSERT_EQ(cudaMalloc(&on_device, kBytes), cudaSuccess);
  const std::shared_ptr<void> device_owner(on_device, cudaFree);
  ASSERT_EQ(cudaMallocHost(&on_host, kBytes), cudaSuccess);
  const std::shared_ptr<void> host_owner(on_host, cudaFreeHost);
  const auto* const results = static_cast<const Approximations*>(on_host);

  for (uint64_t first = 0; first < uint64_t{1} << 32; first += kBatch) {
    ASSERT_EQ(approximate_on_gpu(first, kBatch, static_cast<Approximations*>(on_device)),
              cudaSuccess);
    ASSERT_EQ(cudaMemcpy(on_host, on_device, kBytes, cudaMemcpyDeviceToHost), cudaSuccess);
    uint32_t first_wrong = kBatch;
#pragma omp parallel for reduction(min : first_wrong)
    for (uint32_t i = 0; i < kBatch; ++i) {
      const auto bits = static_cast<uint32_t>(first + i);
      const auto divisor = std::bit_cast<float>(bits);
      const auto dividend = std::bit_cast<float>(dividend_for(bits));
      if (!have_the_same_bits(results[i].reciprocal, approximate_reciprocal(divisor)) ||
          !have_the_same_bits(results[i].quotient, approximate_quotient(dividend, divisor))) {
        first_wrong = std::min(first_wrong, i);
      }
    }
    ASSERT_EQ(first_wrong, kBatch)
        << std::hex << "the divisor 0x" << first + first_wrong << " gives " << std::hexfloat
        << results[first_wrong].reciprocal << " and " << results[first_wrong].quotient;
  }
}

}  // namespace
}  // namespace fp8check::reference
