#include "foreign/v2_kernels.h"

FP8CHECK_PLUGIN(v2_kernels::kPicky, v2_kernels::kTuned)
