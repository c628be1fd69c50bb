// Times each instruction model against Eigen's F32 GEMM with the same instruction set and threads.
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <string>

#include "fp8check/reference/gemm.h"

void eigen_gemm_avx2(const float* a, const float* b, float* out, int size);
void eigen_gemm_avx512(const float* a, const float* b, float* out, int size);

namespace {

using namespace fp8check::reference;

constexpr int kSize = 1024;
constexpr int kRounds = 9;

template <class Work>
double seconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

struct Operand {
  Matrix fp8{Type::e4m3, kSize, kSize};
  std::vector<float> f32;

  explicit Operand(unsigned seed) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    for (int i = 0; i < kSize * kSize; ++i) {
      fp8.set(i / kSize, i % kSize, normal(random));
      f32.push_back(fp8(i / kSize, i % kSize));
    }
  }
};

}  // namespace

int main() {
  const Operand a(1);
  const Operand b(2);
  std::vector<float> out(a.f32.size());
  std::printf("%d^3, %d threads, promotion every 128; medians of %d interleaved rounds\n", kSize,
              omp_get_max_threads(), kRounds);
  std::printf("%-8s %-12s %10s %10s %7s\n", "simd", "instruction", "model ms", "Eigen ms", "ratio");
  for (const Simd simd : supported_simd()) {
    if (simd == Simd::baseline) continue;
    const auto eigen_gemm = simd == Simd::avx2 ? eigen_gemm_avx2 : eigen_gemm_avx512;
    for (const Instruction instruction : kInstructions) {
      std::vector<double> model;
      std::vector<double> eigen;
      for (int round = 0; round < kRounds; ++round) {
        model.push_back(seconds([&] { gemm({.a = a.fp8, .b = b.fp8}, {instruction, 128}, simd); }));
        eigen.push_back(
            seconds([&] { eigen_gemm(a.f32.data(), b.f32.data(), out.data(), kSize); }));
      }
      std::printf("%-8s %-12s %10.1f %10.1f %7.2f\n", std::string(name_of(simd)).c_str(),
                  std::string(name_of(instruction)).c_str(), 1e3 * median(model),
                  1e3 * median(eigen), median(model) / median(eigen));
    }
  }
}
