// Attention for a batch of a few hundred tokens on Hopper, where the wait for one tile of queries is all that counts.
// So its blocks of keys go to a warpgroup each, side by side, and the last one merges their outputs (split-KV).
#include "hopper_attention.cuh"

namespace bertqa {
namespace {

// Each warpgroup has one stage: a box of queries, two of keys, two of values, and then its threads' `Weights`.
constexpr int kKeysAt = kBoxBytes, kValuesAt = 3 * kBoxBytes, kWeightsAt = 5 * kBoxBytes;
constexpr int kStageBytes = kWeightsAt + 128 * 16, kBarrierBytes = 32;
static_assert(kStageBytes % 1024 == 0, "every stage starts on a swizzle atom");

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// What a thread's two rows of a block count for: `sums` times two to the power of `exponents`.
struct alignas(16) Weights {
  float exponents[2], sums[2];
};

struct Stage {
  uint32_t address, barriers;

  __device__ Barrier has_keys() const { return {barriers}; }
  __device__ Barrier is_free() const { return {barriers + 8}; }
  __device__ Barrier has_values() const { return {barriers + 16}; }

  __device__ Weights& weights() const {
    return static_cast<Weights*>(__cvta_shared_to_generic(address + kWeightsAt))[threadIdx.x % 128];
  }
  // This thread's nth eight outputs. They take the place of its warp's queries, which no other warp reads.
  __device__ uint4& outputs(int n) const {
    return static_cast<uint4*>(__cvta_shared_to_generic(address))[threadIdx.x % 128 / 32 * 128 + 32 * n + threadIdx.x % 32];
  }
};

// Outputs are divided by their sums, so that they fit FP16 as the values do.
template <typename AnySoftmax>
__device__ __forceinline__ void hand_over(const AnySoftmax& softmax, Stage own) {
  Weights weights = {{softmax.exponent(0), softmax.exponent(1)}, {quad_sum(softmax.row_sum[0]), quad_sum(softmax.row_sum[1])}};
  float scales[2] = {__fdividef(1, weights.sums[0]), __fdividef(1, weights.sums[1])};
  auto pair = [&](int i) { return to_halves(softmax.acc[2 * i] * scales[i % 2], softmax.acc[2 * i + 1] * scales[i % 2]); };
  own.weights() = weights;
#pragma unroll
  for (int n = 0; n < kHead / 16; ++n) own.outputs(n) = {pair(4 * n), pair(4 * n + 1), pair(4 * n + 2), pair(4 * n + 3)};
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");  // The next queries will be copied over them.
}

template <typename AnySoftmax>
__device__ __forceinline__ void merge(AnySoftmax& softmax, float (&exponents)[2], Stage other) {
  Weights weights = other.weights();
  float kept[2], added[2];
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    float highest = fmaxf(exponents[r], weights.exponents[r]);
    kept[r] = fast_exp2(exponents[r] - highest), added[r] = fast_exp2(weights.exponents[r] - highest) * weights.sums[r];
    exponents[r] = highest;
    softmax.row_sum[r] = fmaf(softmax.row_sum[r], kept[r], added[r] / 4);  // Four lanes share a row's sum.
  }
#pragma unroll
  for (int n = 0; n < kHead / 16; ++n) {
    uint4 eight = other.outputs(n);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float2 pair = to_floats((&eight.x)[i]);
      float* acc = &softmax.acc[8 * n + 2 * i];
      acc[0] = fmaf(pair.x, added[i % 2], acc[0] * kept[i % 2]), acc[1] = fmaf(pair.y, added[i % 2], acc[1] * kept[i % 2]);
    }
  }
}
#endif

// Blocks of keys go round the warpgroups in turn, so that short sequences run side by side too.
template <int Groups, bool Fp8>
__global__ void __launch_bounds__(128 * Groups + 32, 1)
    attention(const __grid_constant__ CUtensorMap qkv, Packing packing, int heads, void* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  uint32_t base = shared_base();
  auto stage_of = [&](uint32_t turn) {
    return Stage{base + turn % Groups * kStageBytes, base + Groups * kStageBytes + turn % Groups * kBarrierBytes};
  };
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), group = warp / 4, items = packing.tile_count() * heads;
  auto tile_of = [&](int item) { return item < items ? packing.tiles()[item / heads] : Tile{}; };
  Tile upcoming = tile_of(blockIdx.x);
  if (threadIdx.x < 2 * Groups) Ring{stage_of(0).barriers}.init(threadIdx.x, 128);
  if (threadIdx.x == 0) asm volatile("prefetch.tensormap [%0];" ::"l"(&qkv) : "memory");
  __syncthreads();
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (threadIdx.x > 128 * Groups) return;

  for (uint32_t item = blockIdx.x, first = 0, end; item < items; item += gridDim.x, first = end) {
    Tile tile = upcoming;
    upcoming = tile_of(item + gridDim.x);
    end = first + ceil_div(tile.length, kKeys);
    int head = item % heads;
    if (group == Groups) {
      auto copy_block = [&](uint32_t to, int part, uint32_t turn, Barrier done) {
        int token = tile.first_token - spare_keys(tile) + kKeys * (turn - first);
        for (int box = 0; box < 2; ++box) copy_tile(to + box * kBoxBytes, qkv, part * heads + head, token + 64 * box, done);
      };
      for (uint32_t turn = first; turn < end; ++turn) {
        Stage stage = stage_of(turn);
        if (turn >= Groups) stage.is_free().wait((turn / Groups - 1) % 2);
        stage.has_keys().expect(kValuesAt);
        copy_tile(stage.address, qkv, head, tile.first_token + tile.first_query, stage.has_keys());
        copy_block(stage.address + kKeysAt, 1, turn, stage.has_keys());
      }
      // Values come last, since they are needed last. That also keeps an item from reaching a barrier still in use.
      for (uint32_t turn = first; turn < end; ++turn) {
        Stage stage = stage_of(turn);
        stage.has_values().expect(kWeightsAt - kValuesAt);
        copy_block(stage.address + kValuesAt, 2, turn, stage.has_values());
      }
      continue;
    }

    uint32_t turn = first + (group + Groups - first % Groups) % Groups;
    if (turn >= end) continue;
    Stage own = stage_of(turn);
    SoftmaxFor<Fp8> softmax;
    typename SoftmaxFor<Fp8>::Scores scores;
    uint32_t probs[kKeys / 16][4];
    own.has_keys().wait(turn / Groups % 2);
    issue_qk(scores, own.address, own.address + kKeysAt);
    wgmma::wait<0>();
    wgmma::fence_registers(scores);
    if (turn == first && spare_keys(tile)) softmax.hide_before(scores, spare_keys(tile));
    softmax.exponentiate(scores);
    softmax.rescale[0] = softmax.rescale[1] = 0;  // As they are for a first block. Knowing so frees 32 registers.
    softmax.prepare(scores, probs);
    wgmma::fence_registers(softmax.acc);
    own.has_values().wait(turn / Groups % 2);
    issue_pv(softmax.acc, probs, own.address + kKeysAt);
    wgmma::wait<0>();
    wgmma::fence_registers(softmax.acc);

    // The warpgroups of this item meet at a named barrier: once to hand over, and again before their stages are reused.
    auto meet = [&] { asm volatile("bar.sync %0, %1;" ::"r"(1 + (end - 1) % Groups), "r"(128 * (end - first)) : "memory"); };
    bool merges = turn + 1 == end;
    if (!merges) hand_over(softmax, own);
    if (end - first > 1) meet();
    float exponents[2] = {softmax.exponent(0), softmax.exponent(1)};
    for (uint32_t other = first; merges && other < turn; ++other) merge(softmax, exponents, stage_of(other));
    if (item + gridDim.x < items) meet(), own.is_free().arrive();
    if (!merges) continue;
    int first_query = tile.first_query + 16 * (warp % 4), hidden = heads * kHead;
    softmax.store(out, Fp8, size_t(tile.first_token + first_query) * hidden + head * kHead, hidden, tile.length - first_query);
  }
#else
  __trap();
#endif
}

template <int Groups>
auto kernel_for(bool fp8) {
  return fp8 ? attention<Groups, true> : attention<Groups, false>;
}

}  // namespace

int split_attention(const CUtensorMap& qkv, Packing packing, int heads, int blocks, void* out, bool fp8, void* stream) {
  int groups = ceil_div(packing.capacity, kKeys);  // No sequence has more blocks of keys.
  return launch(groups == 2 ? kernel_for<2>(fp8) : kernel_for<3>(fp8), blocks, 128 * groups + 32,
                groups * (kStageBytes + kBarrierBytes), stream, qkv, packing, heads, out);
}

}  // namespace bertqa
