// Batched GEMM through a plug-in, shrinking and `verify`.
#include <gmock/gmock.h>

#include "base/safetensors.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class BatchedGemm : public testing::Test {
 protected:
  [[nodiscard]] ProgramRun run(const std::string& command) const {
    return run_program(command + " --plugin " + built_file("batched_plugin.so") + " --save " +
                       scratch.path("saved"));
  }

  [[nodiscard]] std::string saved() const {
    return std::filesystem::directory_iterator(scratch.path("saved"))->path();
  }

  /// `verify` on the saved failure, after `edit`.
  [[nodiscard]] ProgramRun verify(const std::function<void(Safetensors&)>& edit,
                                  const std::string& options = "") const {
    Safetensors file = read_safetensors(saved());
    edit(file);
    write_safetensors(scratch.path("edited"), file.tensors, {});
    return run_program("verify " + scratch.path("edited") + " " + options);
  }

  Scratch scratch;
};

TEST_F(BatchedGemm, PassesARightKernel) {
  const ProgramRun declared = run("run --seed 1 --cases 200 --max-work 5e6 --kernel right");
  EXPECT_EQ(declared.code, 0) << declared.output;
  EXPECT_THAT(declared.output, HasSubstr("row scales: f32/fast/scale-a-b"));
  const ProgramRun found = run("run --seed 1 --cases 20 --max-work 2e6 --kernel found");
  EXPECT_EQ(found.code, 0) << found.output;
  EXPECT_THAT(found.output, HasSubstr("as found: (scaling=tensor | scaling=row)\n"));
}

TEST_F(BatchedGemm, ShrinksAndDiagnosesTheScalesOfAnotherItem) {
  const ProgramRun faulty = run("run --seed 1 --cases 12 --max-work 2e6 --kernel first_scales");
  EXPECT_EQ(faulty.code, 1);
  EXPECT_THAT(faulty.output, AllOf(HasSubstr("'batched_gemm batch=2 m=1 n=1 k=1 "),
                                   HasSubstr("out[1,0,0]: expected"),
                                   HasSubstr("Item 1 is computed with the scales of item 0.")));
}

TEST_F(BatchedGemm, ShrinksAnIgnoredStrideToAGapOfOneLine) {
  const ProgramRun faulty = run("run --seed 1 --cases 20 --max-work 2e6 --kernel packed");
  EXPECT_EQ(faulty.code, 1);
  EXPECT_THAT(faulty.output, HasSubstr("'batched_gemm batch=2 m=1 n=1 k=1 a.gap=1 "));
}

TEST_F(BatchedGemm, IsVerifiedFromAFile) {
  ASSERT_EQ(run("replay 'batched_gemm batch=3 m=5 n=6 k=40 out.type=f32 scaling=row "
                "kernel=first_scales'")
                .code,
            1);
  const ProgramRun as_saved = verify([](Safetensors&) {});
  EXPECT_EQ(as_saved.code, 1);
  EXPECT_THAT(as_saved.output, AllOf(HasSubstr("3 of M=5 N=6 K=40"), HasSubstr("out[1,0,0]")));

  // The kernel is right if every item does have the first one's scales.
  std::map<std::string, std::vector<std::byte>> repeated;
  const auto repeat_the_first_scales = [&](Safetensors& file) {
    for (const char* name : {"scale_a", "scale_b"}) {
      StoredTensor& scales = file.tensors.at(name);
      std::vector<std::byte>& bytes = repeated[name];
      for (int i = 0; i < 3; ++i) {
        bytes.insert(bytes.end(), scales.data, scales.data + scales.shape[1] * sizeof(float));
      }
      scales.data = bytes.data();
    }
  };
  EXPECT_THAT(verify(repeat_the_first_scales).output, HasSubstr("exact: all 90 elements"));
  EXPECT_EQ(verify(repeat_the_first_scales, "--arithmetic wgmma/fast").code, 1);

  const ProgramRun misshapen = verify([](Safetensors& file) {
    file.tensors.at("scale_b").shape = {2, 9, 1};
  });
  EXPECT_EQ(misshapen.code, 2);
  EXPECT_THAT(misshapen.output,
              HasSubstr("'scale_b' has shape [2,9,1] but must be a scalar or [3,"));
}

}  // namespace
}  // namespace fp8check::harness
