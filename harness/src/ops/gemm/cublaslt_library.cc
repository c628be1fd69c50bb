#include "ops/gemm/cublaslt_library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/errors.h"
#include "device/cuda_error.h"
#include "ops/library_versions.h"

namespace fp8check::harness {
namespace {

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

void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw Declined{FP8CHECK_LT(cublasLtGetStatusString)(status)};
}

/// A handle and an ample workspace, which last as long as the process does.
struct Context {
  cublasLtHandle_t handle = nullptr;
  void* workspace = nullptr;

  static const Context& get() {
    static const Context context = [] {
      Context made;
      require_cuda(cudaMalloc(&made.workspace, kWorkspaceBytes));
      if (FP8CHECK_LT(cublasLtCreate)(&made.handle) != CUBLAS_STATUS_SUCCESS) {
        throw InputError("cannot start cuBLASLt");
      }
      return made;
    }();
    return context;
  }
};

cublasLtMatrixLayoutOpaque_t describe_matrix(const LtMatrix& matrix, Type type) {
  const MatrixView lines = (matrix.layout == Layout::row ? matrix : matrix.transposed()).elements;
  cublasLtMatrixLayoutOpaque_t layout{};
  require(FP8CHECK_LT(cublasLtMatrixLayoutInit_internal)(&layout, sizeof layout, data_type(type),
                                                         lines.cols, lines.rows, lines.row_stride));
  return layout;
}

}  // namespace

std::string cublaslt_version() {
  const size_t version = FP8CHECK_LT(cublasLtGetVersion)();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

cudaDataType_t data_type(Type type) {
  constexpr std::array kTypes{CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F};
  return kTypes.at(static_cast<size_t>(type));
}

uint32_t alignment_of(const void* pointer) {
  return uint32_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(pointer) | 256);
}

Matmul::Matmul(kernels::Stream stream, const LtMatrix& a, const LtMatrix& b, const LtMatrix& out)
    : stream_(stream),
      a_data_(b.elements.data),
      b_data_(a.elements.data),
      out_data_(const_cast<void*>(out.elements.data)),
      a_(describe_matrix(b, b.elements.type)),
      b_(describe_matrix(a, a.elements.type)),
      c_(describe_matrix(out, is_fp8(out.elements.type) ? Type::bf16 : out.elements.type)),
      d_(describe_matrix(out, out.elements.type)) {
  require(FP8CHECK_LT(cublasLtMatmulDescInit_internal)(&operation_, sizeof operation_,
                                                       CUBLAS_COMPUTE_32F, CUDA_R_32F));
  set(CUBLASLT_MATMUL_DESC_TRANSA, b.layout == Layout::row ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, a.layout == Layout::row ? CUBLAS_OP_N : CUBLAS_OP_T);
}

void Matmul::set_bytes(cublasLtMatmulDescAttributes_t attribute, const void* value, size_t bytes) {
  require(FP8CHECK_LT(cublasLtMatmulDescSetAttribute)(&operation_, attribute, value, bytes));
}

std::vector<Launch> Matmul::launches() {
  cublasLtMatmulPreferenceOpaque_t preference{};
  require(FP8CHECK_LT(cublasLtMatmulPreferenceInit_internal)(&preference, sizeof preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    require(FP8CHECK_LT(cublasLtMatmulPreferenceSetAttribute)(&preference, attribute, &value,
                                                              sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(a_data_));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(b_data_));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(out_data_));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(out_data_));

  std::vector<cublasLtMatmulHeuristicResult_t> found(kMaxAlgorithms);
  int count = 0;
  require(FP8CHECK_LT(cublasLtMatmulAlgoGetHeuristic)(Context::get().handle, &operation_, &a_, &b_,
                                                      &c_, &d_, &preference, kMaxAlgorithms,
                                                      found.data(), &count));
  if (count == 0) throw Declined{"its heuristic offers no algorithm"};
  std::vector<Launch> all(count);
  for (int i = 0; i < count; ++i) {
    all[i] = [self = *this, algorithm = found[i].algo]() mutable { return self.launch(algorithm); };
  }
  return all;
}

LaunchStatus Matmul::launch(const cublasLtMatmulAlgo_t& algorithm) {
  static auto* const matmul = FP8CHECK_LT(cublasLtMatmul);
  const float one = 1;
  const void* const c_data = beta_ != 0 ? out_data_ : nullptr;
  const cublasStatus_t status =
      matmul(Context::get().handle, &operation_, &one, a_data_, &a_, b_data_, &b_, &beta_, c_data,
             &c_, out_data_, &d_, &algorithm, Context::get().workspace, kWorkspaceBytes, stream_);
  if (status == CUBLAS_STATUS_SUCCESS) return {};
  const bool declined =
      status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE;
  return {declined ? LaunchStatus::Code::refused : LaunchStatus::Code::failed,
          std::string("cuBLASLt: ") + FP8CHECK_LT(cublasLtGetStatusString)(status)};
}

}  // namespace fp8check::harness
