// A GEMM for many rows on Hopper. Two warpgroups ping-pong: one runs the main loop while the other runs its
// epilogue, which hides the cost of GELU or a norm. Blocks form clusters of two, and each multicasts half of the weights.
#include <algorithm>

#include "epilogue.cuh"

namespace bertqa {
namespace {

constexpr int kRows = 128, kWidth = 192, kThreads = 384;
constexpr int kXBytes = kRows * kBlockBytes, kStageBytes = kXBytes + kWidth * kBlockBytes;
constexpr int kResidualBoxes = 2 * kWidth / kBlockBytes;
static_assert(kRows == 2 * 64, "a warpgroup covers its tile with two wgmmas of 64 rows");
static_assert(kWidth / 2 % 32 == 0, "each block's half of the weights is whole groups of 32 rows");
static_assert(2 * kWidth % kBlockBytes == 0, "a tile of the residual is whole boxes");

// Byte offsets in shared memory. To defer a norm, one stage makes way for a tile of the residual. Ordinary loads would
// be far slower, since so little memory is left to the L1 cache that few can be in flight.
template <bool Defers>
struct Layout {
  static constexpr int kStages = Defers ? 4 : 5, kResidual = kStages * kStageBytes;
  static constexpr int kBarriers = kResidual + Defers * kResidualBoxes * kXBytes, kVectors = kBarriers + 16 * (kStages + 2);
  static constexpr int bytes(int outputs) { return kVectors + Defers * 4 * outputs; }  // With the bias and gamma.
  static_assert(kVectors % 16 == 0 && kVectors < kSharedBytes, "the vectors must be aligned, and have room");
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ __forceinline__ void arrive_in_both(Barrier barrier) {
  if (threadIdx.x % 32 < 2) barrier.arrive_in(threadIdx.x % 32);
}

__device__ __forceinline__ uint4 load_eight(uint32_t address) {
  uint4 eight;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(eight.x), "=r"(eight.y), "=r"(eight.z), "=r"(eight.w) : "r"(address));
  return eight;
}

// Like `Vector`, in shared memory.
struct SharedVector {
  uint32_t first;
  __device__ __forceinline__ uint4 operator[](int n) const { return load_eight(first + 16 * (4 * n + threadIdx.x % 4)); }
};
#endif

template <bool Fp8, int Activation, bool Defers>
__global__ void
#if __CUDA_ARCH__ >= 900 || !defined(__CUDA_ARCH__)
    __cluster_dims__(2)
#endif
    __launch_bounds__(kThreads, 1)
    paired_gemm(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap weight,
                const __grid_constant__ CUtensorMap residual, bertqa_gemm p, int blocks, int across, int tiles) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  using L = Layout<Defers>;
  uint32_t base = shared_base(), biases = base + L::kVectors, gammas = biases + 2 * p.outputs;
  Ring ring{base + L::kBarriers, L::kStages};
  Ring residuals{ring.barriers + 16 * L::kStages, 2};  // One buffer, with a pair of barriers for each warpgroup.
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), group = warp / 4, side = blockIdx.x % 2, step = gridDim.x / 2;
  auto first_row = [&](int tile) { return (in_sweep_order(tile, tiles, Activation) / across * 2 + side) * kRows; };
  if (threadIdx.x < L::kStages + 2) ring.init(threadIdx.x, threadIdx.x < L::kStages ? 8 : 128);
  cluster_sync();
  for (int at = 64 * threadIdx.x; !Defers && p.bias && at < p.outputs; at += 64 * kThreads)
    asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const half*>(p.bias) + at));
  wait_for_previous_kernel();
  let_next_kernel_start();

  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    // One thread copies the residuals, each as soon as the one before has been read. The vectors come with the first.
    for (int tile = blockIdx.x / 2; Defers && threadIdx.x == 288 && tile < tiles; tile += step, residuals.advance()) {
      bool is_first = tile < step;
      residuals.full().expect(kResidualBoxes * kXBytes + is_first * 4 * p.outputs);
      if (is_first) copy_bytes(biases, p.bias, 2 * p.outputs, residuals.full());
      if (is_first) copy_bytes(gammas, p.gamma, 2 * p.outputs, residuals.full());
      for (int box = 0; box < kResidualBoxes; ++box)
        copy_tile(base + L::kResidual + box * kXBytes, residual, tile % across * kResidualBoxes + box, first_row(tile),
                  residuals.full());
      residuals.empty().wait(residuals.parity);
    }
    // Another feeds the main loop.
    for (int tile = blockIdx.x / 2; threadIdx.x == 256 && tile < tiles; tile += step)
      for (int block = 0; block < blocks; ++block, ring.advance()) {
        uint32_t stage = base + ring.stage * kStageBytes;
        ring.claim(kStageBytes);
        copy_tile(stage, x, block, first_row(tile), ring.full());
        multicast_weights(stage + kXBytes + side * kWidth / 2 * kBlockBytes, weight, block,
                          tile % across * kWidth + side * kWidth / 2, ring.full());
      }
    // The partner's last arrivals are still to come, and need this block's memory.
    for (int stage = 0; threadIdx.x == 256 && stage < L::kStages; ++stage, ring.advance()) ring.empty().wait(ring.parity ^ 1);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    for (int tile = blockIdx.x / 2, turn = 0; tile < tiles; tile += step, ++turn, residuals.advance()) {
      if (turn % 2 != group) {
        for (int block = 0; block < blocks; ++block) ring.advance();
        continue;
      }
      int own_rows = 16 * (warp % 4), row = first_row(tile) + own_rows, output = tile % across * kWidth;
      RowStatistics<2, 4> statistics(p, row);
      float acc[2][kWidth / 2] = {};
      if constexpr (Defers) {  // The sums start from the residual, which frees its buffer early.
        auto eight_at = [&](int r, int n) {
          int swizzled = (4 * (n % 2) + threadIdx.x % 4) ^ row_of(0);
          return load_eight(base + L::kResidual + n / 2 * kXBytes + (own_rows + row_of(r)) * kBlockBytes + 16 * swizzled);
        };
        residuals.await_data();
        add_residual(acc, eight_at, statistics, SharedVector{biases + 2 * output}, p);
        residuals.empty().arrive();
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
        store_deferred<Fp8>(acc, SharedVector{gammas + 2 * output}, p, row, output);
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
  CUtensorMap x, weight, residual = {};
  BERTQA_TRY(map_matrix(&x, p.x, p.rows, row_bytes, kRows));
  BERTQA_TRY(map_weights(&weight, p.weight, p.outputs, row_bytes, kWidth / 2));
  if (defers_norm(p)) BERTQA_TRY(map_matrix(&residual, p.residual, p.rows, 2 * p.outputs, kRows));
  int across = p.outputs / kWidth, tiles = across * ceil_div(p.rows, 2 * kRows);
  int pairs = std::min(tiles, device_attribute(cudaDevAttrMultiProcessorCount) / 2);
  int shared_bytes = defers_norm(p) ? Layout<true>::bytes(p.outputs) : Layout<false>::bytes(p.outputs);
  return launch(fp8 ? kernel_for<true>(p) : kernel_for<false>(p), 2 * pairs, kThreads, shared_bytes, stream, x, weight,
                residual, p, ceil_div(row_bytes, kBlockBytes), across, tiles);
}
