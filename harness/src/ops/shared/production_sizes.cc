#include "ops/shared/production_sizes.h"

namespace fp8check::harness {
namespace {

constexpr const char* kWaves = "several waves";
constexpr const char* kWeights = "a model's shapes";

struct Weight {
  int64_t n;
  int64_t k;
};

// From the models' published configurations. Each dense model has its QKV, output, gate-and-up and
// down projections.
// clang-format off
constexpr auto kModelWeights = std::to_array<Weight>({
    {6144, 4096}, {4096, 4096}, {28672, 4096}, {4096, 14336},    // Llama 3 8B
    {1280, 8192}, {8192, 1024}, {7168, 8192}, {8192, 3584},      // Llama 3 70B, on 8 GPUs
    {4608, 3584}, {3584, 3584}, {37888, 3584}, {3584, 18944},    // Qwen2.5 7B
    {1152, 3584}, {3584, 896}, {9472, 3584}, {3584, 4736},       // The same, on 4 GPUs
    {7392, 8192}, {8192, 3696},                                  // Qwen2.5 72B's MLP, on 8 GPUs
    {576, 7168}, {1536, 7168}, {24576, 1536}, {32768, 512},      // DeepSeek-V3's attention
    {3072, 1536}, {4096, 512}, {7168, 2048},                     // The same, on 8 GPUs
    {4608, 7168}, {7168, 2304}, {512, 7168}, {7168, 256},        // Its MLPs, on 8 GPUs
});
// clang-format on

SizeGroup model_products(bool is_gpu) {
  if (!is_gpu) return {kWeights, {{1, 7168, 256}, {16, 576, 7168}, {3, 4096, 4096}}};
  constexpr std::array<int64_t, 7> kTokens{1, 16, 48, 7, 256, 32, 131};
  SizeGroup group{kWeights, {{4096, 4096, 4096}}};
  for (size_t i = 0; i < kModelWeights.size(); ++i) {
    group.sizes.push_back({kTokens.at(i % kTokens.size()), kModelWeights[i].n, kModelWeights[i].k});
  }
  return group;
}

/// Libraries choose a kernel by the power of two that M reaches, and within that by N or by K.
SizeGroup switching_sizes(bool is_gpu) {
  SizeGroup group{"where libraries switch"};
  for (int64_t m = 16; m <= (is_gpu ? 8192 : 1024); m *= 2) {
    group.sizes.push_back({m + 1, 2049, 16});
    if (m <= 64 || (is_gpu && m <= 2048)) group.sizes.push_back({m, 8208, 48});
    if (!is_gpu) continue;
    group.sizes.push_back({m, 1280, 4112});
    if (m <= 2048) group.sizes.push_back({m + 1, 8208, 2064});
  }
  return group;
}

/// A miscounted block of a row shows only after many blocks, and only under the options that take
/// that path. Few rows are cheap, so there are enough of these to meet each such option.
SizeGroup many_blocks_to_a_row() {
  SizeGroup group{"many blocks to a row"};
  for (int64_t i = 0; i < 24; ++i) {
    group.sizes.push_back({16, 2064 + 128 * i});
    group.sizes.push_back({2, 16400 + 768 * i});
  }
  return group;
}

}  // namespace

std::vector<SizeGroup> product_sizes(bool is_gpu) {
  // An H100 has 132 multiprocessors, and the largest tiles are 256 by 128.
  const std::vector<Shape> waves =
      is_gpu ? std::vector<Shape>{{3344, 3344, 272}, {2048, 2048, 128}, {4099, 2309, 35}}
             : std::vector<Shape>{{2048, 2048, 144}, {1043, 1040, 48}};
  return {{kWaves, waves, true}, switching_sizes(is_gpu), model_products(is_gpu)};
}

std::vector<SizeGroup> matrix_sizes(bool is_gpu) {
  if (!is_gpu) {
    return {{kWaves, {{1043, 1040}}, true},
            {kWeights, {{1, 7168}, {16, 4096}, {3, 18944}}},
            many_blocks_to_a_row()};
  }
  return {{kWaves, {{2064, 2064}, {4099, 1155}}, true},
          {kWeights,
           {{1, 4096},
            {16, 7168},
            {131, 8192},
            {48, 3584},
            {256, 14336},
            {7, 18944},
            {32, 28672},
            {513, 3696},
            {576, 7168},
            {4096, 4096}}},
          many_blocks_to_a_row()};
}

}  // namespace fp8check::harness
