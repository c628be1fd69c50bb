// A whole check as one GoogleTest assertion.
#pragma once

#include <gtest/gtest.h>

#include "fp8check/check.h"

/// Takes the arguments of fp8check::check. Without the GPU that it needs, the test is skipped.
#define FP8CHECK_EXPECT_EXACT(...)                                               \
  do {                                                                           \
    try {                                                                        \
      const ::fp8check::Report fp8check_report = ::fp8check::check(__VA_ARGS__); \
      EXPECT_TRUE(fp8check_report.passed) << fp8check_report.text;               \
    } catch (const ::fp8check::NoGpu& reason) {                                  \
      GTEST_SKIP() << "no GPU: " << reason.what();                               \
    }                                                                            \
  } while (false)
