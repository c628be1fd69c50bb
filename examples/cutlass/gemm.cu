// CUTLASS's FP8 GEMM for Hopper, as a plug-in. Its headers are in the package nvidia-cutlass:
//   nvcc -std=c++17 -O2 -arch=sm_90a -cudart shared -lineinfo -DNDEBUG --expt-relaxed-constexpr
//     -shared -Xcompiler -fPIC -I"$(fp8check --include-dir)" -I CUTLASS/include gemm.cu -o gemm.so
// Its broken twin takes the rows of `a` to be dense.
#include <fp8check/plugin.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

// This one must come after the others.
#include <cutlass/gemm/device/gemm_universal_adapter.h>

using cute::_1, cute::_128, cute::_2, cute::Shape;
using Fp8 = cutlass::float_e4m3_t;
using Sm90 = cutlass::arch::Sm90;
using TensorOp = cutlass::arch::OpClassTensorOp;
using RowMajor = cutlass::layout::RowMajor;
using Tile = Shape<_128, _128, _128>;
using Cluster = Shape<_2, _1, _1>;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Sm90, TensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float,
    void, RowMajor, 4, float, RowMajor, 4, cutlass::epilogue::TmaWarpSpecializedCooperative,
    cutlass::epilogue::fusion::ScaledLinCombPerRowBiasEltAct<cutlass::epilogue::thread::Identity,
                                                             float, float>>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    Sm90, TensorOp, Fp8, RowMajor, 16, Fp8, cutlass::layout::ColumnMajor, 16, float, Tile, Cluster,
    cutlass::gemm::collective::StageCount<3>,
    cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
    cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Mainloop, Epilogue>>;

template <bool kIsBroken>
static const char* launch(const fp8check_call* call) {
  const auto tensor = [&](const char* name) { return fp8check_find_tensor(call, name); };
  const fp8check_argument *a = tensor("a"), *b = tensor("b"), *out = tensor("out");
  const auto has_rows = [](const fp8check_argument* t, int type) {
    return t->type == type && t->strides[1] == 1 &&
           reinterpret_cast<uintptr_t>(t->data) % 16 == 0 &&
           t->strides[0] % (type == FP8CHECK_F32 ? 4 : 16) == 0 && t->shape[0] * t->shape[1] > 0;
  };
  if (!has_rows(a, FP8CHECK_E4M3) || !has_rows(b, FP8CHECK_E4M3) || !has_rows(out, FP8CHECK_F32))
    return "it takes E4M3 and gives F32, in rows that are aligned to 16 bytes";
  if (tensor("scale_a")->rank != 0 || tensor("scale_b")->rank != 0 || tensor("bias"))
    return "one scale each, and no bias";
  const int m = a->shape[0], n = b->shape[0], k = a->shape[1];
  const int64_t a_stride = kIsBroken ? k : a->strides[0];

  Gemm::Arguments arguments{
      cutlass::gemm::GemmUniversalMode::kGemm,
      {m, n, k},
      {static_cast<const Fp8*>(a->data),
       {a_stride, {}, 0},
       static_cast<const Fp8*>(b->data),
       {b->strides[0], {}, 0}},
      {{}, nullptr, {}, static_cast<float*>(out->data), {out->strides[0], {}, 0}}};
  arguments.epilogue.thread.scale_a_ptr = static_cast<const float*>(tensor("scale_a")->data);
  arguments.epilogue.thread.scale_b_ptr = static_cast<const float*>(tensor("scale_b")->data);
  cutlass::Status status = Gemm::can_implement(arguments);
  if (status == cutlass::Status::kSuccess)
    status = Gemm().run(arguments, nullptr, static_cast<cudaStream_t>(call->stream));
  return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}

constexpr const char* kDomain =
    "m>=1 n>=4 k>=16 n%4 k%16 [ab].type=e4m3 [ab].layout=row [ab].ld%16 out.ld%4 *.offset%16 "
    "out.type=f32 scaling=tensor bias=none";

FP8CHECK_PLUGIN(
    {.name = "cutlass_gemm", .domain = kDomain, .operation = "gemm", .run = launch<false>},
    {.name = "broken_twin", .domain = kDomain, .operation = "gemm", .run = launch<true>})
