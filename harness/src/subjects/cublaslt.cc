// cuBLASLt is column-major, so it computes the transpose of our output: our B is its A.
#include "subjects/cublaslt.h"

#include <cublasLt.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include "check/gemm_trial.h"
#include "errors.h"

namespace fp8check::harness {
namespace {

using kernels::Status;

constexpr size_t kWorkspaceBytes = size_t{128} << 20;
constexpr int kMaxAlgorithms = 16;

/// Loaded on first use: it is hundreds of megabytes, and most commands never need it.
void* library() {
  static void* const handle = [] {
    const std::string name = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
    void* loaded = dlopen(name.c_str(), RTLD_NOW);
    if (loaded == nullptr)
      loaded = dlopen((FP8CHECK_CUDA_LIBRARY_DIR "/" + name).c_str(), RTLD_NOW);
    if (loaded == nullptr)
      throw InputError(fmt::format("cannot load {}; set LD_LIBRARY_PATH", name));
    return loaded;
  }();
  return handle;
}

#define FP8CHECK_LT(name) (reinterpret_cast<decltype(&(name))>(dlsym(library(), #name)))

/// Thrown where cuBLASLt, or the shape of its interface, turns a case down.
struct Declined {
  const char* reason;
};

void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw Declined{FP8CHECK_LT(cublasLtGetStatusString)(status)};
}

/// A handle and an ample workspace, which last as long as the process does.
struct Context {
  cublasLtHandle_t handle = nullptr;
  Region workspace;

  static const Context& of(Device& device) {
    static const Context context = [&] {
      Context made{nullptr, device.allocate(kWorkspaceBytes)};
      if (FP8CHECK_LT(cublasLtCreate)(&made.handle) != CUBLAS_STATUS_SUCCESS) {
        throw InputError("cannot start cuBLASLt");
      }
      return made;
    }();
    return context;
  }
};

cudaDataType_t data_type(Type type) {
  constexpr std::array kTypes{CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F};
  return kTypes.at(static_cast<size_t>(type));
}

cublasLtMatrixLayoutOpaque_t describe_matrix(Type type, const Tensor& place, int64_t rows,
                                             int64_t cols) {
  const int64_t length = line_length(place, rows, cols);
  cublasLtMatrixLayoutOpaque_t layout{};
  require(FP8CHECK_LT(cublasLtMatrixLayoutInit_internal)(&layout, sizeof layout, data_type(type),
                                                         length, line_length(place, cols, rows),
                                                         place.ld != 0 ? place.ld : length));
  return layout;
}

uint32_t alignment_of(const void* pointer) {
  return uint32_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(pointer) | 256);
}

class Matmul {
 public:
  explicit Matmul(GemmTrial& trial)
      : args_(trial.args()),
        context_(Context::of(trial.device())),
        stream_(trial.device().stream()) {
    const Case& c = trial.spec();
    if (c.m == 0 || c.n == 0 || c.k == 0) throw Declined{"an empty shape"};
    a_ = describe_matrix(c.b.type, c.b, c.n, c.k);
    b_ = describe_matrix(c.a.type, c.a, c.m, c.k);
    d_ = describe_matrix(c.out.type, c.out, c.m, c.n);
    c_ = describe_matrix(is_fp8(c.out.type) ? Type::bf16 : c.out.type, c.out, c.m, c.n);

    require(FP8CHECK_LT(cublasLtMatmulDescInit_internal)(&operation_, sizeof operation_,
                                                         CUBLAS_COMPUTE_32F, CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, c.b.layout == Layout::row ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, c.a.layout == Layout::row ? CUBLAS_OP_N : CUBLAS_OP_T);
    set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, static_cast<int8_t>(c.accumulation == Accumulation::fast));
    if (is_fp8(c.out.type)) set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, args_.out.scale);
    set_scales(trial);
    set_bias(c);
  }

  std::vector<cublasLtMatmulHeuristicResult_t> algorithms() {
    cublasLtMatmulPreferenceOpaque_t preference{};
    require(FP8CHECK_LT(cublasLtMatmulPreferenceInit_internal)(&preference, sizeof preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      require(FP8CHECK_LT(cublasLtMatmulPreferenceSetAttribute)(&preference, attribute, &value,
                                                                sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(args_.b.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(args_.a.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(args_.out.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(args_.out.data));

    std::vector<cublasLtMatmulHeuristicResult_t> found(kMaxAlgorithms);
    int count = 0;
    require(FP8CHECK_LT(cublasLtMatmulAlgoGetHeuristic)(context_.handle, &operation_, &a_, &b_, &c_,
                                                        &d_, &preference, kMaxAlgorithms,
                                                        found.data(), &count));
    if (count == 0) throw Declined{"its heuristic offers no algorithm"};
    found.resize(count);
    return found;
  }

  Status launch(const cublasLtMatmulAlgo_t& algorithm) {
    static auto* const matmul = FP8CHECK_LT(cublasLtMatmul);
    const float one = 1;
    const float zero = 0;
    const cublasStatus_t status = matmul(
        context_.handle, &operation_, &one, args_.b.data, &a_, args_.a.data, &b_, &zero, nullptr,
        &c_, args_.out.data, &d_, &algorithm, context_.workspace.data, kWorkspaceBytes, stream_);
    if (status == CUBLAS_STATUS_SUCCESS) return {};
    const bool declined =
        status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE;
    return {declined ? Status::Code::invalid_argument : Status::Code::cuda_error,
            "cuBLASLt:", FP8CHECK_LT(cublasLtGetStatusString)(status)};
  }

 private:
  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, const Value& value) {
    require(
        FP8CHECK_LT(cublasLtMatmulDescSetAttribute)(&operation_, attribute, &value, sizeof(Value)));
  }

  void set_scales(GemmTrial& trial) {
    const float* scale_a = args_.a.scale;
    const float* scale_b = args_.b.scale;
    if (args_.scaling == Scaling::row) {
      set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
      set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    } else if (args_.scaling == Scaling::block) {
      if (args_.m % 4 != 0 || args_.n % 4 != 0)
        throw Declined{"block scales need M and N in fours"};
      set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
      set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
      // It has one layout for each: M contiguous, and K contiguous with rows padded to fours.
      const Matrix& blocks = trial.inputs().scale_b;
      Matrix padded(Type::f32, blocks.rows(), reference::ceil_div(blocks.cols(), 4) * 4);
      for (int64_t i = 0; i < blocks.rows(); ++i) {
        for (int64_t j = 0; j < blocks.cols(); ++j) padded.set_bits(i, j, blocks.bits(i, j));
      }
      scale_a =
          trial.add_input("scale_a", trial.inputs().scale_a, {.layout = Layout::col}).data<float>();
      scale_b = trial.add_input("scale_b", padded, {}).data<float>();
    }
    if (args_.scaling != Scaling::tensor &&
        std::min(alignment_of(scale_a), alignment_of(scale_b)) < 16) {
      throw Declined{"vectors of scales must be aligned to 16 bytes"};
    }
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale_b);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scale_a);
  }

  void set_bias(const Case& c) {
    const auto type = c.bias_type();
    if (!type) return;
    if (c.bias_stride != 1 || is_fp8(*type)) throw Declined{"it has no strided or FP8 bias"};
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, data_type(*type));
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, args_.bias.data);
  }

  kernels::GemmArgs args_;
  const Context& context_;
  cudaStream_t stream_;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatrixLayoutOpaque_t a_{};
  cublasLtMatrixLayoutOpaque_t b_{};
  cublasLtMatrixLayoutOpaque_t c_{};
  cublasLtMatrixLayoutOpaque_t d_{};
};

}  // namespace

Prepared prepare_cublaslt(Trial& trial) {
  try {
    const auto matmul = std::make_shared<Matmul>(static_cast<GemmTrial&>(trial));
    Prepared prepared;
    for (const cublasLtMatmulHeuristicResult_t& found : matmul->algorithms()) {
      prepared.launches.emplace_back([matmul, found] { return matmul->launch(found.algo); });
    }
    return prepared;
  } catch (const Declined& declined) {
    return Prepared::refusal({Status::Code::invalid_argument, "cuBLASLt:", declined.reason});
  }
}

}  // namespace fp8check::harness
