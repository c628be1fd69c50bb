// Calls stay on their stream, never wait for the host, and read their inputs when the graph runs.
#include <cuda_runtime.h>

#include "ops/gemm/subjects.h"
#include "ops/linear/subjects.h"
#include "ops/quantize/subjects.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

class Graphs : public OnDevice {
 protected:
  /// Captures on a stream of its own. A sync, an allocation or another stream would fail this.
  template <class Args, class Kernel>
  Launch capture(Kernel call, const Args& args) {
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    EXPECT_EQ(cudaStreamCreate(&stream), cudaSuccess);
    EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    EXPECT_TRUE(call(args, stream).ok());
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
    return [this, owned = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
      EXPECT_EQ(cudaGraphLaunch(owned.get(), device().stream()), cudaSuccess);
      return LaunchStatus();
    };
  }

  /// Warms up and captures while `input` holds zeros, then restores it and replays.
  template <class Args, class Kernel>
  void replay_on_new_input(Trial& trial, Kernel call, const Args& args, const void* input,
                           size_t bytes) {
    std::vector<std::byte> real(bytes);
    void* const target = const_cast<void*>(input);
    device().copy_out(real.data(), input, bytes);
    device().copy_in(target, std::vector<std::byte>(bytes).data(), bytes);
    trial.reset();
    ASSERT_TRUE(call(args, device().stream()).ok());
    const Launch graph = capture(call, args);
    device().copy_in(target, real.data(), bytes);
    ASSERT_TRUE(is_exact(execute(trial, graph)));
  }
};

TEST_P(Graphs, ReplayAGemmOnNewInput) {
  for (const Subject* subject : subjects("gemm")) {
    for (const char* line :
         {"gemm m=300 n=264 k=512", "gemm m=70 n=33 k=100 a.layout=col scaling=block",
          "gemm m=8 n=64 k=16384 scaling=row"}) {
      Trial trial(parse_case(line), device());
      kernels::GemmArgs args = gemm_args(call_of(trial));
      args.kernel = subject->name == "gemm_hopper" ? kernels::GemmKernel::hopper
                                                   : kernels::GemmKernel::portable;
      args.workspace_bytes = 1 << 20;
      args.workspace = call_of(trial).add_workspace(args.workspace_bytes).data();
      replay_on_new_input(trial, library().gemm, args, args.a.data, args.m * args.k);
      EXPECT_TRUE(is_exact(trial.judge(trial.prepare(*subject).rules))) << line;
    }
  }
}

TEST_P(Graphs, ReplayAQuantizeOnNewInput) {
  for (const std::string mode : {"scale=given", "scale=current", "scale=delayed", "scaling=row",
                                 "scaling=row transpose=also", "scaling=block"}) {
    Trial trial(parse_case("quantize rows=100 cols=300 " + mode), device());
    const kernels::QuantizeArgs args = quantize_args(call_of(trial));
    replay_on_new_input(trial, library().quantize, args, args.x.data, 60000);
    EXPECT_TRUE(is_exact(trial.judge({}))) << mode;
  }
}

TEST_P(Graphs, ReplayALinearLayerOnNewInput) {
  for (const std::string line :
       {"fused_gemm bias=bf16", "linear_forward", "linear_forward route=fused", "linear_backward",
        "linear_backward route=fused", "linear_backward route=saved"}) {
    Trial trial(parse_case(line + " m=70 n=50 k=300"), device());
    const Prepared prepared = trial.prepare(find_subject(trial.spec().operation().name));
    const char* const name = line.starts_with("fused") ? "a" : "x";
    const Matrix& x = trial.inputs().at(name);
    trial.refill(name, Matrix(Type::bf16, x.rows(), x.cols()));
    const Launch graph = device().capture(prepared.launches.front());
    trial.refill(name, x);
    ASSERT_TRUE(is_exact(execute(trial, graph))) << line;
    EXPECT_TRUE(is_exact(trial.judge(prepared.rules))) << line;
  }
}

TEST_P(Graphs, AdvanceTheHistoryOnEachReplay) {
  Trial trial(parse_case("quantize rows=64 cols=4096 scale=delayed history=4"), device());
  const Launch graph = capture(library().quantize, quantize_args(call_of(trial)));
  ASSERT_TRUE(is_exact(execute(trial, [&] {
    for (int step = 0; step < 6; ++step) static_cast<void>(graph());
    return graph();
  })));
  const kernels::DelayedState state = delayed_state_in(trial.output("state"));
  EXPECT_EQ(state.position, 7U % 4);
  EXPECT_EQ(state.scale, state.amax / 448);
}

FP8CHECK_ON_GPU(Graphs);

}  // namespace
}  // namespace fp8check::harness
