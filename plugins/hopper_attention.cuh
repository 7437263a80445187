// What Hopper's two attention kernels share: heads of 64, in blocks of 128 keys.
#pragma once

#include "coarse_softmax.cuh"
#include "hopper.cuh"

namespace bertqa {

constexpr int kHead = 64, kKeys = 128, kBoxBytes = 64 * 2 * kHead;
static_assert(2 * kHead == kBlockBytes, "a head is one swizzled row");
static_assert(kKeys == 128, "a block is two TMA boxes of 64 keys, and two of values");

// For a batch of two or three blocks of keys in all. A fourth warpgroup would leave each thread too few registers.
constexpr int kMostSplitTokens = 3 * kKeys;
int split_attention(const CUtensorMap& qkv, Packing packing, int heads, int blocks, void* out, bool fp8, void* stream);

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
template <bool Fp8>
using SoftmaxFor = std::conditional_t<Fp8, CoarseSoftmax<kHead, kKeys>, Softmax<kHead, kKeys>>;

template <typename Scores>
__device__ __forceinline__ void issue_qk(Scores& scores, uint32_t queries, uint32_t keys) {
  wgmma::begin();
  wgmma::mma<false, 0>(scores, wgmma::descriptor(queries), wgmma::descriptor(keys));
#pragma unroll
  for (int k = 2; k < 8; k += 2) wgmma::mma<false>(scores, wgmma::descriptor(queries) + k, wgmma::descriptor(keys) + k);
  wgmma::commit();
}

// A block's values follow its keys.
__device__ __forceinline__ void issue_pv(float (&acc)[kHead / 2], const uint32_t (&probs)[kKeys / 16][4], uint32_t keys) {
  wgmma::begin();
#pragma unroll
  for (int k = 0; k < kKeys / 16; ++k)
    wgmma::mma_from_registers(acc, probs[k], wgmma::descriptor(keys + 2 * kBoxBytes) + 128 * k);
  wgmma::commit();
}

// Blocks of keys are counted back from a sequence's end. So the spare keys of the first are other real tokens, or zeros,
// and never the unwritten rows past the last token: a weight of zero would not hide a NaN among those.
__device__ __forceinline__ int spare_keys(Tile tile) { return -tile.length & (kKeys - 1); }
#endif

}  // namespace bertqa
