// `fp8check verify` on files as people save them.
#include <deque>

#include "judge/made_result.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

class SavedFile {
 public:
  explicit SavedFile(const std::string& settings, const char* arithmetic = "wgmma/promote128")
      : made(settings) {
    for (const auto& [name, values] : made.inputs.tensors) put(name, values);
    put("out", gemm(made.problem, parse_arithmetic(arithmetic)));
  }

  void put(const std::string& name, const MatrixView& values) {
    tensors[name] = {dtype_of(element_type(values.type)),
                     {values.rows, values.cols},
                     kept_.emplace_back(Matrix::copy_of(values)).data()};
  }
  [[nodiscard]] MatrixView get(const std::string& name) const {
    const StoredTensor& tensor = tensors.at(name);
    return as_matrix(tensor, tensor.shape[0], tensor.shape[1]);
  }
  /// Stores `change` of each element in that type.
  void convert(const std::string& name, Type type,
               const std::function<float(float)>& change = std::identity()) {
    const MatrixView before = get(name);
    Matrix after(type, before.rows, before.cols);
    for (int64_t row = 0; row < before.rows; ++row) {
      for (int64_t col = 0; col < before.cols; ++col) after.set(row, col, change(before(row, col)));
    }
    put(name, after);
  }
  void store_as_e8m0(const std::string& name) {
    convert(name, Type::e5m2);
    Matrix codes = Matrix::copy_of(get(name));
    for (int64_t row = 0; row < codes.rows(); ++row) {
      for (int64_t col = 0; col < codes.cols(); ++col)
        codes.set_bits(row, col, 127 + std::ilogb(codes(row, col)));
    }
    put(name, codes);
    tensors[name].dtype = "F8_E8M0";
  }
  void rename(const std::string& name, const std::string& to) {
    tensors[to] = tensors.extract(name).mapped();
  }

  [[nodiscard]] ProgramRun verify(const std::string& flags = "") const {
    const Scratch scratch;
    write_safetensors(scratch.path("result"), tensors, {});
    return run_program("verify " + flags + " " + scratch.path("result"));
  }

  void expect_exact(const std::string& flags = "") const {
    const ProgramRun run = verify(flags);
    EXPECT_EQ(run.code, 0) << run.output;
  }

  void expect_advice(int code, const std::string& flags) const {
    const ProgramRun run = verify();
    EXPECT_EQ(run.code, code);
    EXPECT_THAT(run.output, testing::AllOf(HasSubstr("Another reading is exact"),
                                           HasSubstr("pass " + flags + "\n")));
    expect_exact(flags);
  }

  MadeResult made;
  std::map<std::string, StoredTensor> tensors;

 private:
  std::deque<Matrix> kept_;
};

TEST(SavedFiles, WithAFewFlippedBitsAreNotTakenForNarrowAtomics) {
  for (int seed = 0; seed < 4; ++seed) {
    SavedFile file("m=8 n=8 k=2048 seed=" + std::to_string(seed));
    Matrix out = Matrix::copy_of(file.get("out"));
    for (int row = 0; row <= seed; ++row) out.set_bits(row, 3, out.view().bits(row, 3) ^ 1);
    file.put("out", out);
    const ProgramRun run = file.verify();
    EXPECT_EQ(run.code, 3) << run.output;
  }
}

TEST(SavedFiles, FromNarrowAtomicsAreExact) {
  SavedFile("m=8 n=8 k=2048", "wgmma/fast/split8/atomic-narrow").expect_exact();
}

TEST(SavedFiles, WithATransposedB) {
  for (const int n : {64, 48}) {
    SavedFile file("m=20 k=64 n=" + std::to_string(n));
    file.put("b", file.get("b").transposed());
    file.expect_advice(n == 64 ? 1 : 2, "--transpose b");
  }
}

TEST(SavedFiles, WithTransposedScales) {
  for (const int k : {256, 384}) {
    SavedFile file("m=4 n=256 scaling=block k=" + std::to_string(k));
    file.put("scale_b", file.get("scale_b").transposed());
    file.expect_advice(k == 256 ? 1 : 2, "--transpose scale_b");
  }
}

TEST(SavedFiles, WithACheckpointsNames) {
  SavedFile file("m=20 n=24 k=64");
  file.rename("scale_a", "input_scale");
  file.rename("scale_b", "weight_scale");
  file.expect_advice(1, "--rename weight_scale=scale_b --rename input_scale=scale_a");
  file.rename("a", "x");
  file.rename("b", "weight");
  file.rename("out", "y");
  file.expect_advice(2,
                     "--rename weight=b --rename x=a --rename y=out --rename weight_scale=scale_b "
                     "--rename input_scale=scale_a");
}

TEST(SavedFiles, WithMultipliers) {
  SavedFile file("m=20 n=24 k=64 scaling=row scales=pow2");
  for (const char* name : {"scale_a", "scale_b"})
    file.convert(name, Type::f32, [](float scale) { return 1 / scale; });
  file.expect_advice(1, "--reciprocal scale_b --reciprocal scale_a");
}

TEST(SavedFiles, WithABf16ResultInF32) {
  for (const int k : {64, 4096}) {
    SavedFile file("m=8 n=8 k=" + std::to_string(k));
    file.convert("out", Type::f32);
    file.expect_advice(k == 64 ? 1 : 3, "--dtype out=bf16");
  }
}

TEST(SavedFiles, WithFp8AsBytes) {
  SavedFile file("m=20 n=24 k=64 b.type=e5m2");
  file.tensors["a"].dtype = file.tensors["b"].dtype = "U8";
  EXPECT_THAT(file.verify().output, HasSubstr("tensor 'a' has dtype 'U8'"));
  file.expect_advice(2, "--dtype b=e5m2 --dtype a=e4m3");
}

TEST(SavedFiles, WithMisshapenScales) {
  SavedFile file("m=4 n=256 k=384 scaling=block");
  file.put("scale_b", Matrix(Type::f32, 2, 4));
  const ProgramRun run = file.verify();
  EXPECT_EQ(run.code, 2);
  EXPECT_THAT(run.output, testing::AllOf(HasSubstr("'scale_b' has shape [2,4]"),
                                         HasSubstr("[2,3] for 128x128 blocks")));
}

TEST(SavedFiles, InAnotherContainer) {
  const Scratch scratch;
  for (const char* start : {"PK\x03\x04", "\x93NUMPY", "\x80\x02"}) {
    const ProgramRun run =
        run_program("verify " + scratch.file("result", start + std::string(60, '\0')));
    EXPECT_EQ(run.code, 2);
    EXPECT_THAT(run.output, HasSubstr("safetensors.torch.save_file"));
  }
}

TEST(SavedFiles, WithBf16OrE8m0Scales) {
  for (const std::string scaling : {"tensor", "row", "block"}) {
    SavedFile file("m=5 n=130 k=200 scales=pow2 scaling=" + scaling);
    file.convert("scale_a", Type::bf16);
    file.store_as_e8m0("scale_b");
    file.expect_exact();
  }
}

TEST(SavedFiles, WithEachOperandsOwnBlocks) {
  for (const int64_t depth : {128, 32}) {
    SavedFile file("m=130 n=40 k=256 out.type=f32");
    const Pattern pattern{.values = Values::normal, .scales = ScaleValues::pow2, .seed = 1};
    const Matrix of_blocks =
        scale_values(pattern, Role::scale_a, reference::ceil_div(130, depth), 256 / depth);
    Matrix scale_a(Type::f32, 130, 256 / depth);
    for (int64_t row = 0; row < 130; ++row) {
      for (int64_t block = 0; block < scale_a.cols(); ++block)
        scale_a.set(row, block, of_blocks(row / depth, block));
    }
    file.put("scale_a", of_blocks);
    file.put("scale_b", scale_values(pattern, Role::scale_b, 40, 256 / depth));
    const GemmProblem problem{.a = file.get("a"),
                              .b = file.get("b"),
                              .scale_a = scale_a,
                              .scale_b = file.get("scale_b"),
                              .block_scales = true,
                              .block_width = 1,
                              .block_depth = depth};
    file.put("out", gemm(problem, parse_arithmetic(depth == 32 ? "blackwell/fast/rescale"
                                                               : "wgmma/promote128")));
    file.expect_exact();
  }
}

TEST(SavedFiles, WithThreeDimensionalActivations) {
  for (const std::string scaling : {"row", "block"}) {
    SavedFile file("m=12 n=24 k=256 scaling=" + scaling);
    for (const char* name : {"a", "scale_a", "out"}) {
      file.tensors[name].shape = {3, 4, file.tensors[name].shape.back()};
    }
    file.expect_exact();
  }
}

TEST(SavedFiles, ThatAreWrongGetADiagnosisAndNoOtherReading) {
  SavedFile file("m=32 n=32 k=32 bias=bf16");
  file.made.problem.bias.reset();
  file.put("out", gemm(file.made.problem, {}));
  const ProgramRun run = file.verify("--accept bounded");
  EXPECT_EQ(run.code, 1);
  EXPECT_THAT(run.output, HasSubstr("Diagnosis: It leaves out the bias."));
}

TEST(SavedFiles, ShowTheirWarnings) {
  const SavedFile file("m=8 n=40 k=64 bias=bf16", "wgmma/fast/late-bias");
  EXPECT_THAT(file.verify().output, HasSubstr("warning: the output is rounded twice"));
  file.expect_exact();
  EXPECT_EQ(file.verify("--strict").code, 1);
}

TEST(SavedFiles, NameAFlagThatDoesNotFit) {
  const SavedFile file("m=4 n=4 k=32 out.type=f32");
  for (const auto& [flags, message] : {std::pair("--transpose w", "no such tensor"),
                                       {"--rename a=b", "has a tensor 'b' already"},
                                       {"--rename a", "takes OLD=NEW"},
                                       {"--dtype a=fp8", "must be one of e4m3"},
                                       {"--dtype out=bf16", "no value of that type"},
                                       {"--dtype out=e8m0", "cannot hold that type"}}) {
    const ProgramRun run = file.verify(flags);
    EXPECT_EQ(run.code, 2);
    EXPECT_THAT(run.output, HasSubstr(message));
  }
}

}  // namespace
}  // namespace fp8check::harness
