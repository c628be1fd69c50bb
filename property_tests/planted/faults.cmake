# The faults that `fp8check selftest` plants in a copy of kernels/src. See docs/selftest.md.
#
#   plant(NAME KERNEL FILES CONTEXT FAULTY)   puts the expression FAULTY in place of the <|marked|> one
#   omit(NAME KERNEL FILES CONTEXT)           leaves the marked call out
#   plant_for_gpu(...)                        as plant, for a fault that the emulator is not to judge
#
# CONTEXT must occur exactly once in the files that the glob FILES matches.

class("Packed store at an odd address")
plant(fours-ignore-the-row-pitch gemm_portable gemm/*
  [[out_in_fours = <|out.lines_aligned(4 * bytes_of(args.out.type))|>]]
  [[is_aligned(out.data, 4 * bytes_of(args.out.type))]])
plant(vector-store-at-any-address quantize common/*
  [[sizeof words && <|reinterpret_cast<uintptr_t>(address) % sizeof words == 0|>]] true)

class("Dropped argument")
plant(out-scale-dropped gemm_hopper gemm/* [[scale_(<|load_or_one(e.out.scale)|>)]] 1.0F)
plant(bias-scale-dropped gemm_portable gemm/* [[* <|load_or_one(e.bias.scale)|>]] 1.0F)
plant(fast-accumulation-dropped gemm_hopper gemm/hopper/* [[p.promote = <|params.promote|>]] true)
plant(invariance-dropped gemm_hopper gemm/hopper/* [[<|args.batch_invariant|>]] false)
plant(accumulate-dropped amax quantize/* [[nullptr || <|amax.accumulate|>]] false)
plant(amax-of-g-dropped linear_backward linear/* [[? <|args.amax_g|> : AmaxOutput{}]] [[AmaxOutput{}]])

class("Scalar scale read as a vector")
plant(tensor-scale-indexed-by-row gemm_portable gemm/*
  [[return <|load_or_one(e.scale_a.data)|> *]] [[load_or_one(e.scale_a.data, row)]])

class("Wrong block's scale")
plant(first-column-block-for-all gemm_portable gemm/portable/* [[scale_b.at(<|place[1]|>,]] 0)
plant(first-k-block-for-all gemm_hopper gemm/hopper/* [[of_b += <|e.scale_b.block_stride|>]] 0)
plant(tile-straddles-two-blocks gemm_hopper gemm/hopper/*
  [[of_b[<|C::kTileN % kBlock == 0|> ? i & ~1]] true)
plant(scale-layout-ignored quantize common/* [[return <|layout == Layout::row|> ? Scale]] true)

class("Read past a tail")
plant(row-scale-past-the-end gemm_hopper gemm/* [[Scaling::block || <|row >= e.m|>) return 1]] false)
plant(vector-past-the-end quantize common/* [[<|first + 32 <= extent.end|>]] true)
plant(k-tail-not-zeroed gemm_portable common/* [[if (<|pieces[i].bytes < 16|>) zero_from]] false)

class("Transposed store masks the wrong axis")
plant(lines-masked-by-length quantize common/* [[if (line >= <|lines|> ||]] length)
plant(transposing-rows-masked-by-cols quantize quantize/transposing.cu
  [[row0 + my_row < <|p.rows|>]] p.cols)

class("Empty shapes")
plant(empty-k-writes-nothing gemm_hopper gemm/gemm.cc
  [[if (<|args.m == 0|> || args.n == 0) return {}]] [[args.m == 0 || args.k == 0]])
plant(launch-of-no-blocks amax common/* [[: kMaxGrid), <|1|>)]] 0)
plant(empty-output-skips-the-amax fused_gemm gemm/fused/* [[if (<|args.k == 0|> && (args.m]] true)

class("Strides taken from the shape")
plant(tensor-map-assumes-dense gemm_hopper gemm/hopper/*
  [[repack.ld : <|source.ld|>]] [[round_up(source.k, 16)]])
plant(input-assumed-dense quantize quantize/* [[p.x_ld = <|input.ld|>]] x.cols)

class("Strided bias; gradients of transposed views")
plant(bias-stride-ignored gemm_hopper gemm/* [[col * <|e.bias.stride|>]] 1)
plant(transposed-view-copied-as-is linear_forward linear/*
  [[.out = <|by_rows|> ? plain : transposed]] true)
plant(transposed-g-summed-along-rows linear_backward linear/*
  [[store_shared(<|p.by_rows|> ? cell]] true)

class("Vector path chosen by shape alone")
plant(transposing-takes-half-aligned-x quantize quantize/* [[p.x_ld).lines_aligned(<|16|>) &&]] 8)
plant(transposing-takes-half-vectors quantize quantize/* [[p.cols % <|16|> == 0]] 4)
plant(plain-loop-takes-any-address gemm_portable gemm/portable/*
  [[k_contiguous && <|operand_.aligned|> && rows_]] true)
plant(plain-loop-takes-any-layout gemm_portable gemm/portable/*
  [[return <|operand_.k_contiguous|> && operand_.aligned &&]] true)
plant(tma-stores-half-aligned gemm_hopper gemm/hopper/* [[out.lines_aligned(<|16|>)]] 8)
plant(cp-async-by-shape gemm_portable gemm/*
  [[<|lines.lines_aligned(16)|>}]] [[lines.ld % 16 == 0]])
plant(tma-store-by-shape gemm_hopper gemm/hopper/* [[<|out.lines_aligned(16)|>]] [[out.ld % 8 == 0]])
plant(vector-load-by-shape quantize common/* [[== 16 && <|piece.skew() == 0|>]] true)

class("32-bit offsets")
plant(input-offset-in-32-bits quantize quantize/*
  [[p.x + <|(row * p.x_ld + col)|>]] [[static_cast<int32_t>(row * p.x_ld + col)]])
plant(operand-offset-in-32-bits gemm_portable gemm/portable/*
  [[<|(row0 + line_) * operand.ld|>]] [[static_cast<int32_t>((row0 + line_) * operand.ld)]])
plant(output-offset-in-32-bits gemm_hopper gemm/*
  [[<|row * e_.out.ld|> + col]] [[static_cast<uint32_t>(row * e_.out.ld)]])

class("Grid limit")
plant(one-tile-a-block gemm_portable gemm/portable/kernel.cuh [[tile += <|gridDim.x|>]] [[order.count()]])
plant(one-step-of-rows-a-block quantize quantize/* [[first += <|int64_t{gridDim.x} * teams|>]] p.rows)

class("Zero block")
plant(scale-of-zero quantize quantize/* [[margin_factor, <|kMinScale|>]] 0.0F)

class("Tiny amax")
plant(floor-only-for-zero quantize quantize/*
  [[margin_factor, <|kMinScale|>]] [[amax == 0 ? kMinScale : 0.0F]])

class("Clamp swallows NaN")
plant(clamp-in-one-lane quantize common/*
  [[<|values[3] * factor|>]] [[fminf(fmaxf(values[3] * factor, -57344.0F), 57344.0F)]])

class("Signed maximum")
plant(amax-without-abs amax quantize/* [[<|fabsf(value(vector, i))|>]] [[value(vector, i)]])

class("Double rounding")
plant(cast-by-way-of-f16 quantize common/* [[<|values[1] * factor|>]]
  [[ptx::cvt_to_f32<Type::f16>(ptx::cvt_pair<Type::f16>(values[1] * factor, 0))]])
plant(bias-added-unfused gemm_hopper gemm/*
  [[<|__fmaf_rn(sum * column.factor, of_row, column.bias)|>]]
  [[sum * column.factor * of_row + column.bias]])

class("Divide or multiply")
plant(element-divided-by-scale quantize common/*
  [[<|values[2] * factor|>]] [[__fdiv_rn(values[2], __frcp_rn(factor))]])
plant(amax-times-a-reciprocal quantize quantize/*
  [[<|__fdiv_rn(amax, fp8_max)|>]] [[amax * __frcp_rn(fp8_max)]])

class("Narrow accumulator")
plant(hopper-never-promotes gemm_hopper gemm/hopper/* [[p.promote = <|params.promote|>]] false)
plant(portable-promotes-once gemm_portable gemm/portable/* [[if (<|p.promote|> || block ==]] false)

class("Missing barrier, early wait, shared slot")
omit(no-barrier-before-reduction quantize quantize/* [[4 * warp, value);
  <|__syncthreads()|>]])
omit(no-barrier-after-reduction quantize quantize/* [[<|__syncthreads()|>;  // The next call]])
plant(warps-share-a-slot amax quantize/* [[shared_base() + 4 * <|warp|>, value]] [[warp & 3]])
plant(amax-without-an-atomic amax quantize/* [[<|ptx::atomic_max(p.amax, amax)|>]]
  [[ptx::store(p.amax, ptx::max_number(amax, ptx::load_coherent(p.amax)))]])
omit(no-fence-before-ticket quantize quantize/* [[<|__threadfence()|>;
    is_last =]])
omit(no-fence-after-ticket quantize quantize/* [[- 1;
    <|__threadfence()|>]])
omit(no-barrier-before-transposed-store quantize common/* [[<|__syncthreads()|>;
    const int first]])
omit(no-barrier-after-transposed-store quantize common/* [[<|__syncthreads()|>;  // The next tile]])

omit(no-wait-for-cp-async gemm_portable gemm/portable/* [[<|ptx::cp_async_wait<kStages - 2>()|>]])
plant(wait-one-group-early gemm_portable gemm/portable/*
  [[<|ptx::cp_async_wait<kStages - 2>()|>]] [[ptx::cp_async_wait<kStages - 1>()]])
omit(no-barrier-between-stages gemm_portable gemm/portable/* [[- 2>();
      <|__syncthreads()|>]])
omit(no-commit-in-the-branch-free-loop gemm_portable gemm/portable/* [[<|ptx::cp_async_commit()|>;
        multiply]])
omit(no-barrier-between-tiles gemm_portable gemm/portable/* [[<|__syncthreads()|>;  // The next tile]])
omit(no-wait-for-bf16 fused_gemm gemm/fused/* [[<|ptx::cp_async_wait<0>()|>]])
omit(no-barrier-before-converting fused_gemm gemm/fused/* [[<|__syncthreads()|>;  // Every warp]])
omit(no-barrier-after-converting fused_gemm gemm/fused/* [[<|__syncthreads()|>;  // Every thread]])
omit(no-barrier-before-column-sums linear_backward linear/* [[<|__syncthreads()|>;
    const int col]])
omit(no-barrier-after-column-sums linear_backward linear/* [[<|__syncthreads()|>;  // The next]])

omit(no-barrier-after-set-up gemm_hopper gemm/hopper/* [[<|__syncthreads()|>]])
omit(no-fence-after-set-up gemm_hopper gemm/hopper/* [[<|ptx::fence_mbarrier_init()|>]])
omit(no-wait-for-partner gemm_hopper gemm/hopper/* [[if (paired) <|ptx::cluster_sync_relaxed()|>]])
omit(no-wait-for-first-stage gemm_hopper gemm/hopper/* [[multiply_first(Sums& sums) {
    <|ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap)|>]])
omit(no-wait-for-fast-stage gemm_hopper gemm/hopper/* [[ring_.advance()) {
      <|ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap)|>]])
omit(no-wait-for-promoted-stage gemm_hopper gemm/hopper/*
  [[if (!landed) <|ptx::mbarrier_wait(C::full(ring_.stage), ring_.lap)|>]])
omit(no-wait-for-empty-stage gemm_hopper gemm/hopper/*
  [[<|ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1)|>;
      ptx::mbarrier_arrive_expect]])
omit(no-wait-for-last-signals gemm_hopper gemm/hopper/* [[++i, ring.advance()) {
    <|ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1)|>]])
omit(no-wgmma-fence gemm_hopper gemm/hopper/* [[<|ptx::wgmma_fence()|>]])
omit(no-wait-for-first-wgmma gemm_hopper gemm/hopper/* [[read_block_factors();
    <|ptx::wgmma_wait<0>()|>]])
omit(no-wait-for-fast-wgmma gemm_hopper gemm/hopper/* [[<|ptx::wgmma_wait<kInFlight>()|>]])
omit(no-wait-for-last-wgmma gemm_hopper gemm/hopper/* [[<|ptx::wgmma_wait<0>()|>;
    ptx::pin(sums);
    if (previous]])
omit(no-wait-for-promoted-wgmma gemm_hopper gemm/hopper/* [[<|ptx::wgmma_wait<0>()|>;
        ptx::pin(part)]])
plant(wait-one-wgmma-early gemm_hopper gemm/hopper/*
  [[<|ptx::wgmma_wait<kInFlight>()|>]] [[ptx::wgmma_wait<kInFlight + 1>()]])
omit(no-wait-for-block-scales gemm_hopper gemm/hopper/*
  [[<|ptx::mbarrier_wait(C::scales_full(ring_.stage), ring_.lap)|>]])
omit(no-barrier-after-block-scales gemm_hopper gemm/hopper/* [[<|__syncwarp()|>;  // Every lane has]])
omit(no-wait-for-empty-scales gemm_hopper gemm/hopper/* [[++block, ring.advance()) {
      <|ptx::mbarrier_wait(C::empty(ring.stage), ring.lap ^ 1)|>]])
omit(no-wait-for-terms gemm_hopper gemm/hopper/* [[<|ptx::mbarrier_wait(C::terms_full(), terms_.lap)|>]])
omit(no-wait-for-empty-terms gemm_hopper gemm/hopper/*
  [[<|ptx::mbarrier_wait(C::terms_empty(), ring.lap ^ 1)|>]])
omit(no-barrier-before-parking gemm_hopper gemm/hopper/*
  [[<|ptx::named_barrier(kConsumerBarrier, C::kConsumerThreads)|>]])
omit(no-barrier-before-gathering gemm_hopper gemm/hopper/consumer.cuh [[<|ptx::cluster_sync()|>]])
plant(relaxed-barrier-before-gathering gemm_hopper gemm/hopper/consumer.cuh
  [[<|ptx::cluster_sync()|>]] [[ptx::cluster_sync_relaxed()]])
omit(producers-skip-a-barrier gemm_hopper gemm/hopper/* [[> 1) <|ptx::cluster_sync()|>]])
omit(slice-exits-early gemm_hopper gemm/hopper/* [[> 1) <|ptx::cluster_sync_relaxed()|>]])
omit(no-wait-for-free-slots gemm_hopper gemm/hopper/store.cuh [[<|ptx::tma_store_wait<0>()|>]])
omit(no-barrier-after-free-slots gemm_hopper gemm/hopper/* [[tma_store_wait<0>();
    <|__syncwarp()|>]])
omit(no-proxy-fence gemm_hopper gemm/hopper/* [[<|ptx::fence_async_proxy()|>]])
omit(no-barrier-before-tma-store gemm_hopper gemm/hopper/* [[fence_async_proxy();
    <|__syncwarp()|>]])
omit(no-wait-before-exit gemm_hopper gemm/hopper/consumer.cuh [[<|ptx::tma_store_wait<0>()|>]])
omit(no-barrier-before-slot-read gemm_hopper gemm/hopper/* [[<|__syncwarp()|>;
      if (writer.takes]])
omit(no-barrier-after-slot-read gemm_hopper gemm/hopper/* [[<|__syncwarp()|>;  // The next chunk]])

class("Wrong stream; host sync")
plant(memset-on-the-default-stream amax quantize/* [[sizeof(float), <|stream|>)]] [[Stream{}]])
plant_for_gpu(launch-outside-the-graph quantize quantize/flat.cu
  [[kReductionBytes}, <|stream|>,]] [[Stream{}]])
plant_for_gpu(host-sync-in-a-graph amax quantize/*
  [[sizeof(float), <|stream|>)]] [[::fp8check::planted::after_waiting_for(stream)]])

class("Stale amax")
plant(warm-start-on-every-call quantize quantize/flat.cu [[if (<|p.only_if_cold|> &&]] false)
plant(amax-slot-not-cleared amax quantize/*
  [[return <|zero_async(amax.data, sizeof(float), stream)|>]] [[Status{}]])
plant(running-amax-kept quantize quantize/* [[running_amax, <|0.0F|>]] amax)
plant(oldest-entry-still-counts quantize quantize/* [[if (<|i != slot|>)]] true)

class("Margin inverted")
plant(margin-negated quantize quantize/* [[std::ldexp(1.0F, <|args.margin|>)]] -args.margin)

class("Inf poisons the history")
plant(inf-enters-the-history quantize quantize/*
  [[<|ptx::bit_cast<uint32_t>(amax) == 0x7F800000|>]] false)

class("Ring position out of range")
plant(position-not-wrapped quantize quantize/* [[<|ptx::load_coherent(&state->position) % length|>]]
  [[ptx::load_coherent(&state->position)]])
