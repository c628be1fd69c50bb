// Grouped GEMMs on sizes that no generator gives them: false ones, and very many.
#include <climits>

#include "support/on_device.h"

namespace fp8check::harness {
namespace {

class Groups : public OnDevice {
 protected:
  /// Runs the case with other numbers in its tensor of sizes, and judges it as if they were its
  /// own.
  Judgement run_with(const Subject& subject, Trial& trial, const char* tensor,
                     const std::vector<int32_t>& numbers) {
    trial.refill(tensor, {Type::f32, numbers.data(), std::ssize(numbers), 1, 1, 1});
    const Prepared prepared = trial.prepare(subject);
    const Outcome ran = execute(trial, prepared.launches.front());
    return ran.verdict == Verdict::exact ? trial.judge(prepared.rules) : Judgement(ran);
  }

  /// Which rows of the output still hold their poison.
  static std::string unwritten_rows(const Trial& trial) {
    const MatrixView out = trial.output("out");
    std::string marks;
    for (int64_t row = 0; row < out.rows; ++row) {
      bool is_poison = true;
      for (int64_t col = 0; col < out.cols; ++col) is_poison &= std::isnan(out(row, col));
      marks += is_poison ? '.' : '#';
    }
    return marks;
  }
};

TEST_P(Groups, TakeAFalseOffsetAsTheNearestThatCouldBe) {
  for (const Subject* subject : subjects("grouped_gemm")) {
    Trial trial(parse_case("grouped_gemm group_m=0,70,0,0,13,0 n=24 k=144 scaling=block fence=end"),
                device());
    EXPECT_TRUE(is_exact(run_with(*subject, trial, "offsets", {INT_MIN, 70, 7, -1, INT_MAX, 3})));
  }
}

TEST_P(Groups, TakeAFalseCountAsTheNearestThatCouldBe) {
  for (const Subject* subject : subjects("grouped_gemm")) {
    Trial trial(
        parse_case(
            "grouped_gemm group_m=0,70,0,70 grouping=masked n=24 k=16 scaling=row fence=end"),
        device());
    EXPECT_TRUE(is_exact(run_with(*subject, trial, "counts", {INT_MIN, INT_MAX, -1, 71})));
  }
}

TEST_P(Groups, LeaveOtherRowsAlone) {
  for (const Subject* subject : subjects("grouped_gemm")) {
    for (const std::string width : {"n=24", "n=23"}) {
      Trial masked(parse_case("grouped_gemm group_m=3,0,5 spare_m=1 grouping=masked " + width),
                   device());
      EXPECT_TRUE(is_exact(check(*subject, masked)));
      EXPECT_EQ(unwritten_rows(masked), "###.........#####.");

      Trial by_offsets(parse_case("grouped_gemm group_m=3,6 " + width), device());
      EXPECT_EQ(run_with(*subject, by_offsets, "offsets", {3, 5}).verdict, Verdict::wrong);
      EXPECT_EQ(unwritten_rows(by_offsets), "#####....");
    }
  }
}

TEST_P(Groups, MayBeThousands) {
  Value sizes(4096);
  for (const int group : {0, 31, 32, 255, 256, 2000, 4095}) sizes[group] = 1 + group % 67;
  Case c = parse_case("grouped_gemm n=8 k=16");
  c.set("group_m", sizes);
  for (const Subject* subject : subjects("grouped_gemm")) {
    EXPECT_TRUE(is_exact(check(*subject, c, device())));
  }
}

FP8CHECK_ON_EVERY_DEVICE(Groups);

}  // namespace
}  // namespace fp8check::harness
