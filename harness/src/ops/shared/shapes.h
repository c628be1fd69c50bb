// The shapes of products that several modules use.
#pragma once

#include <array>

namespace fp8check::harness {

/// For benchmarks.
inline constexpr std::array kStandardShapes{
    "m=8192 n=8192 k=8192",  "m=4096 n=4096 k=4096", "m=4096 n=7168 k=2048",
    "m=4096 n=14336 k=4096", "m=2048 n=1536 k=6912", "m=1024 n=1024 k=1024",
    "m=128 n=7168 k=16384",  "m=64 n=4096 k=7168",   "m=16 n=4096 k=4096"};
inline constexpr const char* kRaggedShape = "m=4095 n=4097 k=4099";

inline constexpr std::array kConventionalShapes{"m=128 n=128 k=128", "m=64 n=128 k=1024",
                                                "m=256 n=256 k=256"};

}  // namespace fp8check::harness
