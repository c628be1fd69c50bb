#include "foreign/host_kernels.h"

using namespace host_kernels;

FP8CHECK_PLUGIN(
    kGemm, kBrokenGemm,
    {.name = "divides", .domain = "scale=given", .quantize = quantize, .on_host = 1},
    {.name = "short_rows", .domain = "scale=given", .quantize = crashing_quantize, .on_host = 1},
    {.name = "crashes", .amax = crashing_amax, .on_host = 1})
