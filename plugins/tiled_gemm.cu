// A GEMM for few rows on Hopper. Such a GEMM mostly waits for its weights, so this one fetches them while the
// kernel before it is still running. Each block makes one tile: a warp copies, and one or two warpgroups multiply.
#include <algorithm>
#include <iterator>

#include "epilogue.cuh"

namespace bertqa {
namespace {

constexpr int kMostStages = 16;

struct Pipeline {
  int blocks, stages;
  const uint8_t* next;
  int next_bytes;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
template <int Count>
__device__ __forceinline__ void store_partial(const float (&acc)[Count], const bertqa_gemm& p, int first_row,
                                              int first_output) {
  int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < Count; i += 2) {
    int row = first_row + lane / 4 + 8 * (i / 2 % 2), output = first_output + 8 * (i / 4) + 2 * (lane % 4);
    size_t at = ((size_t(blockIdx.z) * p.rows + row) * p.outputs + output) / 2;
    if (row < p.rows) static_cast<float2*>(p.out)[at] = {acc[i] * p.scale, acc[i + 1] * p.scale};
  }
}
#endif

// The tile is Down x Across warpgroups, each with 64 rows and Width outputs.
template <bool Fp8, bool Defers, int Down, int Across, int Width>
__global__ void __launch_bounds__(128 * Down * Across + 32)
    tiled_gemm(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap weight, bertqa_gemm p,
                  Pipeline pipeline) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr int kWarps = 4 * Down * Across, kXBytes = 64 * Down * kBlockBytes;
  constexpr int kStageBytes = kXBytes + Across * Width * kBlockBytes;
  static_assert(Across * Width <= 256 && 64 * Down <= 256, "a TMA box has at most 256 rows");
  static_assert(kStageBytes % 1024 == 0, "every stage starts on a swizzle atom");
  uint32_t base = shared_base();
  Ring ring{base + pipeline.stages * kStageBytes, pipeline.stages};
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  int first_row = blockIdx.y * 64 * Down, first_output = blockIdx.x * Across * Width;
  int first_block = blockIdx.z * pipeline.blocks;

  if (warp == kWarps) {
    if (lane < ring.stages) ring.init(lane, kWarps);
    if (lane == 0) asm volatile("prefetch.tensormap [%0];" ::"l"(&x) : "memory");
  }
  __syncthreads();

  if (warp == kWarps) {
    auto copy_weight = [&](int block, const Ring& at) {
      copy_weights(base + at.stage * kStageBytes + kXBytes, weight, first_block + block, first_output, at.full());
    };
    Ring early = ring;
    for (int block = 0; lane == 0 && block < ring.stages; ++block, early.advance())
      early.full().expect(kStageBytes), copy_weight(block, early);
    __syncwarp();
    wait_for_previous_kernel();
    let_next_kernel_start();
    for (int block = 0; lane == 0 && block < pipeline.blocks; ++block, ring.advance()) {
      if (block >= ring.stages) ring.claim(kStageBytes), copy_weight(block, ring);
      copy_tile(base + ring.stage * kStageBytes, x, first_block + block, first_row, ring.full());
    }
    __syncwarp();
    prefetch_to_l2(pipeline.next, pipeline.next_bytes);
    return;
  }

  int down = warp / 4 % Down, across = warp / 4 / Down;
  first_row += 64 * down + 16 * (warp % 4), first_output += Width * across;
  LoadedVector<Width> biases({p.bias, first_output}), gammas({Defers ? p.gamma : nullptr, first_output});
  wait_for_previous_kernel();
  let_next_kernel_start();

  RowStatistics<1, 12> statistics(p, first_row);
  uint4 residual[2][Width / 32];
#pragma unroll
  for (int i = 0; Defers && i < Width / 16; ++i) {
    size_t at = place_of(p, min(first_row + row_of(i % 2), p.rows - 1), first_output) + 4 * (i / 2);
    residual[i % 2][i / 2] = __ldcg(static_cast<const uint4*>(p.residual) + at);
  }
  float acc[1][Width / 2] = {};
  wgmma::fence_registers(acc[0]);
  Barrier before = {};
  for (int block = 0; block < pipeline.blocks; ++block, before = ring.empty(), ring.advance()) {
    uint32_t stage = base + ring.stage * kStageBytes;
    ring.await_data();
    wgmma::multiply_stage<Fp8>(acc, stage + 64 * down * kBlockBytes, stage + kXBytes + Width * across * kBlockBytes);
    wgmma::wait<1>();
    if (block && lane == 0) before.arrive();
  }
  wgmma::wait<0>();
  wgmma::fence_registers(acc[0]);

  if constexpr (Defers) {
    add_residual(acc, [&](int r, int n) { return residual[r][n]; }, statistics, biases, p);
    return store_deferred<Fp8>(acc, gammas, p, first_row, first_output);
  }
  if (p.out_type == BERTQA_FP32) return store_partial(acc[0], p, first_row, first_output);
  float2 rows[2];
  statistics.find(p, p.scale, rows);
  if (p.activation == BERTQA_GELU) store_activated<BERTQA_GELU, Fp8>(acc, rows, biases, p, first_row, first_output);
  else if (p.activation == BERTQA_RELU) store_activated<BERTQA_RELU, Fp8>(acc, rows, biases, p, first_row, first_output);
  else store_activated<BERTQA_IDENTITY, false>(acc, rows, biases, p, first_row, first_output);
#else
  __trap();
#endif
}

struct Shape {
  int rows, outputs, width, threads;
  void (*kernels[2][2])(CUtensorMap, CUtensorMap, bertqa_gemm, Pipeline);  // By whether it is FP8, and defers a norm.
};

template <int Down, int Across, int Width>
Shape shape() {
  return {64 * Down, Across * Width, Width, 128 * Down * Across + 32,
          {{tiled_gemm<false, false, Down, Across, Width>, tiled_gemm<false, true, Down, Across, Width>},
           {tiled_gemm<true, false, Down, Across, Width>, tiled_gemm<true, true, Down, Across, Width>}}};
}

}  // namespace
}  // namespace bertqa

int bertqa_tiled_gemm(const bertqa_gemm* gemm, int tile_rows, int tile_outputs, int splits, int stages,
                         const void* next, int64_t next_bytes, void* stream) {
  using namespace bertqa;
  static const Shape shapes[] = {shape<1, 1, 32>(), shape<1, 1, 64>(), shape<1, 1, 96>(), shape<1, 2, 64>(),
                                 shape<1, 2, 96>(), shape<2, 1, 64>(), shape<2, 1, 96>(), shape<2, 1, 128>()};
  const bertqa_gemm& p = *gemm;
  if (!is_hopper()) return fail(BERTQA_UNSUPPORTED, "this GPU is not Hopper");
  auto tile = std::find_if(std::begin(shapes), std::end(shapes),
                           [&](const Shape& s) { return s.rows == tile_rows && s.outputs == tile_outputs; });
  int row_bytes = p.inputs * (p.in_type == BERTQA_FP8 ? 1 : 2), blocks = ceil_div(row_bytes, kBlockBytes);
  bool partial = p.out_type == BERTQA_FP32;
  bool is_plain = !p.bias && !p.activation && !p.residual && !p.statistics.parts && !defers_norm(p);
  if (tile == std::end(shapes) || p.outputs % tile_outputs || splits < 1 || blocks % splits || stages == 1 ||
      !(partial ? is_plain : splits == 1 && epilogue_fits(p, tile->width)))
    return fail(BERTQA_UNSUPPORTED, "no tile of %d x %d in %d splits fits this GEMM", tile_rows, tile_outputs, splits);

  int stage_bytes = (tile_rows + tile_outputs) * kBlockBytes;
  stages = std::min({stages > 0 ? stages : kMostStages, kMostStages, kSharedBytes / stage_bytes, blocks / splits});
  CUtensorMap x, weight;
  BERTQA_TRY(map_matrix(&x, p.x, p.rows, row_bytes, tile_rows));
  BERTQA_TRY(map_weights(&weight, p.weight, p.outputs, row_bytes, tile_outputs, !partial));
  dim3 grid(p.outputs / tile_outputs, ceil_div(p.rows, tile_rows), splits);
  Pipeline pipeline = {blocks / splits, stages, static_cast<const uint8_t*>(next), int(next_bytes)};
  return launch(tile->kernels[p.in_type == BERTQA_FP8][defers_norm(p)], grid, tile->threads,
                stages * (stage_bytes + 16), stream, x, weight, p, pipeline);
}
