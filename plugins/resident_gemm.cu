// An FP8 GEMM for many rows on Hopper. With few inputs, a block's slice of the weights fits in shared memory, so only
// rows stream through. A warp copies them, and two warpgroups take turns: one multiplies while the other stores.
// It sums in FP16, whose rounding is small beside FP8's. That saves power, which is what limits a large batch.
#include <algorithm>

#include "epilogue.cuh"

namespace bertqa {
namespace {

constexpr int kRows = 64, kStageBytes = kRows * kBlockBytes, kLeastStages = 4, kMostStages = 16;
constexpr int kThreads = 384;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// wgmma gives a lane two columns in every eight. The weights are stored in an order that makes them `Run` outputs in a
// row, which one 16-byte store writes.
template <int Run>
__device__ __forceinline__ int output_at(int column) {
  return column / (4 * Run) * (4 * Run) + column % 8 / 2 * Run + column % (4 * Run) / 8 * 2 + column % 2;
}

template <int Width, int Run>
__device__ __forceinline__ void fetch_weights(uint32_t to, const bertqa_gemm& p, int first_output, int blocks) {
  int chunk = threadIdx.x % 8;
  for (int column = threadIdx.x / 8; column < Width; column += kThreads / 8) {
    const uint8_t* row = static_cast<const uint8_t*>(p.weight) + size_t(first_output + output_at<Run>(column)) * p.inputs;
    for (int block = 0; block < blocks; ++block) {
      int at = block * kBlockBytes + 16 * chunk;
      uint32_t place = to + (block * Width + column) * kBlockBytes + 16 * (chunk ^ column % 8);
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   ::"r"(place), "l"(row + min(at, p.inputs - 16)), "r"(at < p.inputs ? 16 : 0) : "memory");
    }
  }
}

// Like `output_pair`, in FP16 throughout. For GELU, `scale` and `bias` have been halved.
template <int Activation>
__device__ __forceinline__ uint32_t output_halves(half2 sums, half2 scale, half2 bias) {
  half2 x = Activation == BERTQA_RELU ? __hfma2_relu(sums, scale, bias) : __hfma2(sums, scale, bias);
  if constexpr (Activation == BERTQA_GELU) {
    half2 curve = x * __hfma2(x * x, __float2half2_rn(kGeluCubic), __float2half2_rn(kGeluLinear));
    asm("tanh.approx.f16x2 %0, %0;" : "+r"(reinterpret_cast<uint32_t&>(curve)));
    x = __hfma2(x, curve, x);
  }
  if constexpr (Activation == BERTQA_IDENTITY) return reinterpret_cast<uint32_t&>(x);
  return __nv_cvt_halfraw2_to_fp8x2(x, __NV_SATFINITE, __NV_E4M3);
}

template <int Activation, int Run, int Count>
__device__ __forceinline__ void store(const half2 (&acc)[Count], const half2 (&biases)[Count / 2],
                                      const float2 (&rows)[2], const bertqa_gemm& p, int first_row, int first_output) {
  int lane = threadIdx.x % 32;
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    int row = first_row + row_of(r);
    uint4* out = static_cast<uint4*>(p.out) + (size_t(row) * p.outputs + first_output) / Run + lane % 4;
#pragma unroll
    for (int piece = 0; piece < Count / Run; ++piece) {
      uint32_t words[4] = {};
#pragma unroll
      for (int pair = 0; pair < Run / 2; ++pair) {
        int n = piece * Run / 2 + pair;
        uint32_t packed = output_halves<Activation>(acc[2 * n + r], __float2half2_rn(rows[r].x), biases[n]);
        if constexpr (Run == 8) words[pair] = packed;
        else words[pair / 2] |= packed << 16 * (pair % 2);
      }
      if (row < p.rows) out[4 * piece] = {words[0], words[1], words[2], words[3]};
    }
  }
}
#endif

template <int Width, int Activation>
__global__ void __launch_bounds__(kThreads, 1)
    resident_gemm(const __grid_constant__ CUtensorMap x, bertqa_gemm p, int blocks, int stages) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr int kRun = Activation == BERTQA_IDENTITY ? 8 : 16;  // After an activation, the output is FP8 too.
  static_assert(kRows == 64, "a warpgroup covers its tile with one wgmma");
  static_assert(Width % (4 * kRun) == 0, "four lanes store 16 bytes each");
  uint32_t weights = shared_base(), rows = weights + blocks * Width * kBlockBytes;
  Ring ring{rows + stages * kStageBytes, stages};
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  int first_output = blockIdx.x * Width, tiles = ceil_div(p.rows, kRows), step = gridDim.y;
  auto first_row = [&](int tile) { return in_sweep_order(tile, tiles, Activation) * kRows; };

  fetch_weights<Width, kRun>(weights, p, first_output, blocks);
  for (int stage = 0; threadIdx.x == 0 && stage < stages; ++stage) ring.init(stage, 4);
  constexpr float kFactor = Activation == BERTQA_GELU ? 0.5f : 1;
  half2 biases[Width / 8] = {};
#pragma unroll
  for (int n = 0; p.bias && n < Width / 8; ++n) {
    int output = first_output + output_at<kRun>(8 * n + 2 * (lane % 4));
    biases[n] = static_cast<const half2*>(p.bias)[output / 2] * __float2half2_rn(kFactor);
  }
  asm volatile("cp.async.wait_all; fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  wait_for_previous_kernel();
  let_next_kernel_start();

  int group = warp / 4;
  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    for (int tile = blockIdx.y; threadIdx.x == 256 && tile < tiles; tile += step)
      for (int block = 0; block < blocks; ++block, ring.advance()) {
        ring.claim(kStageBytes);
        copy_tile(rows + ring.stage * kStageBytes, x, block, first_row(tile), ring.full());
      }
    return;
  }

  asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
  for (int tile = blockIdx.y, turn = 0; tile < tiles; tile += step, ++turn) {
    if (turn % 2 != group) {
      for (int block = 0; block < blocks; ++block) ring.advance();
      continue;
    }
    int row = first_row(tile) + 16 * (warp % 4);
    RowStatistics<1, 2> statistics(p, row);
    half2 acc[1][Width / 4] = {};
    wgmma::fence_registers(acc[0]);
    if (turn) await_turn(group);
    Barrier before = {};
    for (int block = 0; block < blocks; ++block, before = ring.empty(), ring.advance()) {
      uint32_t a = rows + ring.stage * kStageBytes, b = weights + block * Width * kBlockBytes;
      ring.await_data();
      if (block == blocks - 1 && tile + step < tiles) pass_turn(group);
      wgmma::multiply_stage<true>(acc, a, b);
      wgmma::wait<1>();
      if (block && lane == 0) before.arrive();
    }
    wgmma::wait<0>();
    wgmma::fence_registers(acc[0]);
    if (lane == 0) before.arrive();
    float2 factors[2];
    statistics.find(p, kFactor * p.scale, factors);
    store<Activation, kRun>(acc[0], biases, factors, p, row, first_output);
  }
#else
  __trap();
#endif
}

template <int Width>
auto kernel_for(int activation) {
  if (activation == BERTQA_GELU) return resident_gemm<Width, BERTQA_GELU>;
  return activation == BERTQA_RELU ? resident_gemm<Width, BERTQA_RELU> : resident_gemm<Width, BERTQA_IDENTITY>;
}

}  // namespace
}  // namespace bertqa

int bertqa_resident_gemm(const bertqa_gemm* gemm, int tile_outputs, void* stream) {
  using namespace bertqa;
  const bertqa_gemm& p = *gemm;
  if (!is_hopper()) return fail(BERTQA_UNSUPPORTED, "this GPU is not Hopper");
  int blocks = ceil_div(p.inputs, kBlockBytes), weight_bytes = blocks * tile_outputs * kBlockBytes;
  int stages = std::min(kMostStages, (kSharedBytes - weight_bytes) / kStageBytes);
  bool types_fit = p.in_type == BERTQA_FP8 && !defers_norm(p) && epilogue_fits(p, tile_outputs);
  if ((tile_outputs != 128 && tile_outputs != 192) || p.outputs % tile_outputs || stages < kLeastStages || !types_fit)
    return fail(BERTQA_UNSUPPORTED, "%d outputs of this GEMM cannot stay in shared memory", tile_outputs);

  CUtensorMap x;
  BERTQA_TRY(map_matrix(&x, p.x, p.rows, p.inputs, kRows));
  int across = p.outputs / tile_outputs;
  int down = std::clamp(device_attribute(cudaDevAttrMultiProcessorCount) / across, 1, ceil_div(p.rows, kRows));
  return launch(tile_outputs == 128 ? kernel_for<128>(p.activation) : kernel_for<192>(p.activation), dim3(across, down),
                kThreads, weight_bytes + stages * (kStageBytes + 16), stream, x, p, blocks, stages);
}
