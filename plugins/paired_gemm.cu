// A GEMM for many rows on Hopper. Two warpgroups ping-pong: one runs the main loop while the other runs its
// epilogue, which hides the cost of GELU or a norm. Blocks form clusters of two, and each multicasts half of the weight tile.
#include <algorithm>

#include "epilogue.cuh"

namespace bertqa {
namespace {

constexpr int kRows = 128, kWidth = 192, kStages = 5, kThreads = 384;
constexpr int kXBytes = kRows * kBlockBytes, kStageBytes = kXBytes + kWidth * kBlockBytes;
static_assert(kRows == 2 * 64, "a warpgroup covers its tile with two wgmmas of 64 rows");
static_assert(kWidth / 2 % 32 == 0, "each block's half of the weights is whole groups of 32 rows");
static_assert(kStages * kStageBytes <= kSharedBytes, "the pipeline must fit in shared memory");

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ __forceinline__ void arrive_in_both(Barrier barrier) {
  if (threadIdx.x % 32 < 2) barrier.arrive_in(threadIdx.x % 32);
}
#endif

template <bool Fp8, int Activation, bool Defers>
__global__ void
#if __CUDA_ARCH__ >= 900 || !defined(__CUDA_ARCH__)
    __cluster_dims__(2)
#endif
    __launch_bounds__(kThreads, 1)
    paired_gemm(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap weight, bertqa_gemm p,
                   int blocks, int across, int tiles) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  uint32_t base = shared_base();
  Ring ring{base + kStages * kStageBytes, kStages};
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), group = warp / 4, side = blockIdx.x % 2, step = gridDim.x / 2;
  auto first_row = [&](int tile) { return (in_sweep_order(tile, tiles, Activation) / across * 2 + side) * kRows; };
  if (threadIdx.x < kStages) ring.init(threadIdx.x, 8);
  cluster_sync();
  // To L1, where the epilogues find them.
  for (int at = 64 * threadIdx.x; p.bias && at < p.outputs; at += 64 * kThreads) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const half*>(p.bias) + at));
    if (Defers) asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const half*>(p.gamma) + at));
  }
  wait_for_previous_kernel();
  let_next_kernel_start();

  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    for (int tile = blockIdx.x / 2; threadIdx.x == 256 && tile < tiles; tile += step)
      for (int block = 0; block < blocks; ++block, ring.advance()) {
        uint32_t stage = base + ring.stage * kStageBytes;
        ring.claim(kStageBytes);
        copy_tile(stage, x, block, first_row(tile), ring.full());
        multicast_weights(stage + kXBytes + side * kWidth / 2 * kBlockBytes, weight, block,
                          tile % across * kWidth + side * kWidth / 2, ring.full());
      }
    // The partner's last arrivals are still to come, and need this block's memory.
    for (int stage = 0; threadIdx.x == 256 && stage < kStages; ++stage, ring.advance()) ring.empty().wait(ring.parity ^ 1);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    for (int tile = blockIdx.x / 2, turn = 0; tile < tiles; tile += step, ++turn) {
      if (turn % 2 != group) {
        for (int block = 0; block < blocks; ++block) ring.advance();
        continue;
      }
      int row = first_row(tile) + 16 * (warp % 4), output = tile % across * kWidth;
      RowStatistics<2, 4> statistics(p, row);
      float acc[2][kWidth / 2] = {};
      if constexpr (Defers) {  // The sums start from the residual, since no registers could hold both.
        Residual<2, kWidth> residual;
        residual.load(p, row, output);
        residual.add_to(acc, statistics, Vector(p.bias, output), p);
      }
      wgmma::fence_registers(acc[0]), wgmma::fence_registers(acc[1]);
      if (turn) await_turn(group);
      Barrier before = {};
      for (int block = 0; block < blocks; ++block, before = ring.empty(), ring.advance()) {
        uint32_t stage = base + ring.stage * kStageBytes;
        ring.await_data();
        if (block == blocks - 1 && tile + step < tiles) pass_turn(group);
        wgmma::multiply_stage<Fp8>(acc, stage, stage + kXBytes);
        wgmma::wait<1>();
        if (block) arrive_in_both(before);
      }
      wgmma::wait<0>();
      wgmma::fence_registers(acc[0]), wgmma::fence_registers(acc[1]);
      arrive_in_both(before);
      if constexpr (Defers) {
        store_deferred<Fp8>(acc, Vector(p.gamma, output), p, row, output);
      } else {
        float2 rows[4];
        statistics.find(p, p.scale, rows);
        store_activated<Activation, Fp8 && Activation>(acc, rows, Vector(p.bias, output), p, row, output);
      }
    }
  }
#else
  __trap();
#endif
}

template <bool Fp8>
auto kernel_for(const bertqa_gemm& p) {
  if (defers_norm(p)) return paired_gemm<Fp8, BERTQA_IDENTITY, true>;
  if (p.activation == BERTQA_GELU) return paired_gemm<Fp8, BERTQA_GELU, false>;
  return p.activation == BERTQA_RELU ? paired_gemm<Fp8, BERTQA_RELU, false> : paired_gemm<Fp8, BERTQA_IDENTITY, false>;
}

}  // namespace
}  // namespace bertqa

int bertqa_paired_gemm(const bertqa_gemm* gemm, void* stream) {
  using namespace bertqa;
  const bertqa_gemm& p = *gemm;
  if (!is_hopper()) return fail(BERTQA_UNSUPPORTED, "this GPU is not Hopper");
  if (p.outputs % kWidth || !epilogue_fits(p, kWidth))
    return fail(BERTQA_UNSUPPORTED, "a paired GEMM has outputs in steps of %d, and a residual only with a norm", kWidth);

  bool fp8 = p.in_type == BERTQA_FP8;
  int row_bytes = p.inputs * (fp8 ? 1 : 2);
  CUtensorMap x, weight;
  BERTQA_TRY(map_matrix(&x, p.x, p.rows, row_bytes, kRows));
  BERTQA_TRY(map_weights(&weight, p.weight, p.outputs, row_bytes, kWidth / 2));
  int across = p.outputs / kWidth, tiles = across * ceil_div(p.rows, 2 * kRows);
  int pairs = std::min(tiles, device_attribute(cudaDevAttrMultiProcessorCount) / 2);
  return launch(fp8 ? kernel_for<true>(p) : kernel_for<false>(p), 2 * pairs, kThreads, kStages * (kStageBytes + 16),
                stream, x, weight, p, ceil_div(row_bytes, kBlockBytes), across, tiles);
}
