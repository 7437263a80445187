// A GEMM for few rows on Hopper. Such a GEMM mostly waits for its weights, so this one fetches them while the
// kernel before it is still running. Each block makes one tile: a warp copies, and one or two warpgroups multiply.
#include <algorithm>
#include <iterator>

#include "epilogue.cuh"

namespace bertqa {
namespace {

constexpr int kMostStages = 16, kMostSplitsInCluster = 4;
// In a cluster, an inbox receives the other blocks' sums for one warp. A block has them for at most half of eight warps.
constexpr int kInboxes = 4;

struct Pipeline {
  int blocks, stages;
  int inbox_bytes;  // Of all inboxes, or 0 without a cluster.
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

// Split-K within a cluster. Each warp's rows are finished by one block, and the others send it their sums.
struct SplitSum {
  uint32_t inboxes, barriers;
  int warp, splits = gridDim.z, finisher = warp % splits, inbox = warp / splits;

  __device__ __forceinline__ bool finishes_here() const { return finisher == blockIdx.z; }
  __device__ __forceinline__ Barrier arrived() const { return {barriers + 16 * inbox}; }

  // Where this lane's first four sums from another block go. The next four are 512 bytes on.
  template <int Count>
  __device__ __forceinline__ uint32_t place(int sender) const {
    return inboxes + (inbox * (splits - 1) + sender) * Count * 128 + threadIdx.x % 32 * 16;
  }

  template <int Count>
  __device__ __forceinline__ void send(const float (&acc)[Count]) const {
    uint32_t to = in_block(place<Count>(blockIdx.z - (blockIdx.z > finisher)), finisher);
    uint32_t done = in_block(arrived().address, finisher);
#pragma unroll
    for (int i = 0; i < Count; i += 4)
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];"
                   ::"r"(to + 128 * i), "f"(acc[i]), "f"(acc[i + 1]), "f"(acc[i + 2]), "f"(acc[i + 3]), "r"(done) : "memory");
  }

  template <int Count>
  __device__ __forceinline__ void receive(float (&acc)[Count]) const {
    if (threadIdx.x % 32 == 0) arrived().expect((splits - 1) * Count * 128);
    arrived().wait(0);
    for (int sender = 0; sender < splits - 1; ++sender) {
      auto* from = static_cast<const float4*>(__cvta_shared_to_generic(place<Count>(sender)));
#pragma unroll
      for (int i = 0; i < Count; i += 4) {
        float4 four = from[8 * i];
        acc[i] += four.x, acc[i + 1] += four.y, acc[i + 2] += four.z, acc[i + 3] += four.w;
      }
    }
  }
};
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
  uint32_t inboxes = base + pipeline.stages * kStageBytes;
  Ring ring{inboxes + pipeline.inbox_bytes, pipeline.stages};
  bool is_clustered = Defers && pipeline.inbox_bytes;
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  int first_row = blockIdx.y * 64 * Down, first_output = blockIdx.x * Across * Width;
  int first_block = blockIdx.z * pipeline.blocks;

  if (warp == kWarps) {
    if (lane < ring.stages + kInboxes) ring.init(lane, kWarps);  // The inboxes' barriers follow the ring's.
    if (lane == 0) asm volatile("prefetch.tensormap [%0];" ::"l"(&x) : "memory");
  }
  if (is_clustered) cluster_sync();
  else __syncthreads();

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
  SplitSum split{inboxes, ring.barriers + 16 * ring.stages, warp};
  wait_for_previous_kernel();
  let_next_kernel_start();

  RowStatistics<1, 12> statistics(p, first_row);
  uint4 residual[2][Width / 32];
#pragma unroll
  for (int i = 0; Defers && i < Width / 16; ++i) {
    size_t at = place_of(p, min(first_row + row_of(i % 2), p.rows - 1), first_output) + 4 * (i / 2);
    if (split.finishes_here()) residual[i % 2][i / 2] = __ldcg(static_cast<const uint4*>(p.residual) + at);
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
    if (!split.finishes_here()) return split.send(acc[0]);
    add_residual(acc, [&](int r, int n) { return residual[r][n]; }, statistics, biases, p);
    if (is_clustered) split.receive(acc[0]);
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
  Shape made = {64 * Down, Across * Width, Width, 128 * Down * Across + 32,
                {{tiled_gemm<false, false, Down, Across, Width>}, {tiled_gemm<true, false, Down, Across, Width>}}};
  if constexpr (Across == 1) {  // A row's statistics have one part for each tile, so one warpgroup must span it.
    made.kernels[0][1] = tiled_gemm<false, true, Down, Across, Width>;
    made.kernels[1][1] = tiled_gemm<true, true, Down, Across, Width>;
  }
  return made;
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
  auto kernel = tile == std::end(shapes) ? nullptr : tile->kernels[p.in_type == BERTQA_FP8][defers_norm(p)];
  if (!kernel || p.outputs % tile_outputs || splits < 1 || blocks % splits || stages == 1 ||
      !(partial ? is_plain : splits <= (defers_norm(p) ? kMostSplitsInCluster : 1) && epilogue_fits(p, tile->width)))
    return fail(BERTQA_UNSUPPORTED, "no tile of %d x %d in %d splits fits this GEMM", tile_rows, tile_outputs, splits);

  int stage_bytes = (tile_rows + tile_outputs) * kBlockBytes;
  int inbox_bytes = partial ? 0 : ceil_div(tile_rows / 16, splits) * (splits - 1) * 16 * tile_outputs * sizeof(float);
  stages = std::min({stages > 0 ? stages : kMostStages, kMostStages, (kSharedBytes - inbox_bytes) / stage_bytes, blocks / splits});
  CUtensorMap x, weight;
  BERTQA_TRY(map_matrix(&x, p.x, p.rows, row_bytes, tile_rows));
  BERTQA_TRY(map_weights(&weight, p.weight, p.outputs, row_bytes, tile_outputs, !partial));
  Grid grid(dim3(p.outputs / tile_outputs, ceil_div(p.rows, tile_rows), splits), inbox_bytes > 0);
  Pipeline pipeline = {blocks / splits, stages, inbox_bytes, static_cast<const uint8_t*>(next), int(next_bytes)};
  int shared_bytes = stages * stage_bytes + inbox_bytes + 16 * (stages + kInboxes);
  return launch(kernel, grid, tile->threads, shared_bytes, stream, x, weight, p, pipeline);
}
