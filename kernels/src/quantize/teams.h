// Divides a matrix among teams of threads, each of which holds 32 values of a row at a time.
#pragma once

#include <bit>
#include <optional>

#include "common/arguments.h"
#include "fp8check/kernels/quantize.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {

/// A thread has four runs of eight columns. A warp's runs make up 1,024 consecutive columns.
inline constexpr int kRuns = 4;
inline constexpr int kRunCols = 8;
inline constexpr int kThreadCols = kRuns * kRunCols;
inline constexpr int kMaxTeam = 512;
/// A float of shared memory for each warp.
inline constexpr int kTeamBytes = 4 * kMaxTeam / kWarpSize;

constexpr int first_col_of(uint32_t member) {
  return static_cast<int>(member / kWarpSize * kWarpSize * kThreadCols +
                          member % kWarpSize * kRunCols);
}

struct InputRows {
  const uint8_t* data = nullptr;
  Extent extent;
  int64_t ld = 0;
  bool in_whole_runs = false;  ///< Every run is whole, and starts on a multiple of 16 bytes.
  int64_t lookahead = 0;
};

/// `argument` names the matrix, whose sizes have been checked.
inline Status read_rows(const Input& x, const char* argument, InputRows& rows) {
  const Strided lines(x.data, x.type, x.rows, x.cols, x.ld);
  FP8CHECK_TRY(lines.check(argument));
  rows = {static_cast<const uint8_t*>(x.data), lines.extent(), lines.ld,
          lines.lines_aligned(16) && x.cols % kRunCols == 0, lines.lookahead()};
  return {};
}

struct Teams {
  int size = 1;  ///< A power of two up to a warp, and then whole warps.
  int64_t parts_of_a_row = 1;
  int64_t parts = 0;  ///< A team takes one at a time.

  /// Each team takes whole rows.
  static Teams for_rows(int64_t rows, int64_t cols, int least_size) {
    const auto wanted = static_cast<int>(smaller<int64_t>(ceil_div(cols, kThreadCols), kMaxTeam));
    const auto size = wanted > kWarpSize ? round_up(wanted, kWarpSize)
                                         : std::bit_ceil<uint32_t>(larger(wanted, least_size));
    return {static_cast<int>(size), 1, rows};
  }

  /// Each takes as much of a row as it holds, and is a warp at most.
  static Teams for_parts(int64_t rows, int64_t cols, int least_size) {
    Teams teams =
        for_rows(rows, smaller<int64_t>(cols, int64_t{kWarpSize} * kThreadCols), least_size);
    teams.parts_of_a_row = larger<int64_t>(ceil_div(cols, teams.cols()), 1);
    teams.parts = rows * teams.parts_of_a_row;
    return teams;
  }

  /// The launch for plain_rows.cuh, if the call is a usual one: aligned rows of BF16, to E4M3.
  static std::optional<LaunchShape> for_plain_rows(Type type, const InputRows& x,
                                                   const Strided& out, int max_blocks) {
    const Teams teams = for_rows(out.lines, out.length, 1);
    const bool is_plain = type == Type::bf16 && out.type == Type::e4m3 && x.in_whole_runs &&
                          out.lines_aligned(kRunCols) && teams.size >= kWarpSize &&
                          out.length <= teams.cols() &&
                          grid_for(out.lines, max_blocks) == out.lines;
    if (!is_plain) return std::nullopt;
    return LaunchShape{static_cast<int>(out.lines), teams.size, 2 * kTeamBytes};
  }

  /// What a team holds at a time.
  [[nodiscard]] constexpr int cols() const { return size * kThreadCols; }

  [[nodiscard]] LaunchShape launch_shape(int max_blocks) const {
    const int in_a_block = larger(256 / size, 1);
    return {grid_for(ceil_div(parts, in_a_block), max_blocks), in_a_block * size, kTeamBytes};
  }
};

}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
