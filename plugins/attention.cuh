// The running softmax that both attention kernels keep.
#pragma once

#include "packing.cuh"
#include "rows.cuh"

namespace bertqa {

int hopper_attention(const void* qkv, Packing packing, int heads, void* out, int out_type, void* stream);

__device__ __forceinline__ float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Of a warp's 16 queries, over blocks of `Keys` keys. A matrix instruction leaves a lane's ith score or sum at row
// lane / 4 + 8 * (i / 2 % 2), column 8 * (i / 4) + 2 * (lane % 4) + i % 2.
template <int Head, int Keys>
struct Softmax {
  static constexpr float kScale = 1.44269504f * (Head == 64 ? 0.125f : 0.17677670f);  // log2(e) / sqrt(Head)
  float sums[Head / 2] = {}, peaks[2] = {-INFINITY, -INFINITY}, totals[2] = {}, fades[2];

  // Hides every key outside [first, end).
  static __device__ __forceinline__ void keep(float (&scores)[Keys / 2], int first, int end) {
    int own = 2 * (threadIdx.x % 4);
#pragma unroll
    for (int i = 0; i < Keys / 2; ++i) {
      int column = 8 * (i / 4) + i % 2;
      if ((first && column < first - own) || (end < Keys && column >= end - own)) scores[i] = -INFINITY;
    }
  }

  // It leaves `sums` alone, which the tensor cores may still be adding to.
  __device__ __forceinline__ void exponentiate(float (&scores)[Keys / 2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float even = peaks[r], odd = even;
#pragma unroll
      for (int i = 2 * r; i < Keys / 2; i += 4) even = fmaxf(even, scores[i]), odd = fmaxf(odd, scores[i + 1]);
      float peak = fmaxf(even, odd);
      peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
      peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
      fades[r] = fast_exp2((peaks[r] - peak) * kScale);
      peaks[r] = peak;
      totals[r] *= fades[r];
#pragma unroll
      for (int i = 2 * r; i < Keys / 2; i += 4) {
        scores[i] = fast_exp2(fmaf(scores[i], kScale, -peak * kScale));
        scores[i + 1] = fast_exp2(fmaf(scores[i + 1], kScale, -peak * kScale));
        totals[r] += scores[i] + scores[i + 1];
      }
    }
  }

  // Fades the sums so far, and gives the weights of this block's values.
  __device__ __forceinline__ void prepare(const float (&scores)[Keys / 2], uint32_t (&weights)[Keys / 16][4]) {
#pragma unroll
    for (int i = 0; i < Head / 2; ++i) sums[i] *= fades[i / 2 % 2];
#pragma unroll
    for (int i = 0; i < Keys / 4; ++i) weights[i / 4][i % 4] = to_halves(scores[2 * i], scores[2 * i + 1]);
  }

  __device__ __forceinline__ void store(void* out, bool fp8, size_t first, int stride, int rows) const {
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float total = totals[r] + __shfl_xor_sync(~0u, totals[r], 1);
      float scale = __fdividef(1, total + __shfl_xor_sync(~0u, total, 2));
      int row = lane / 4 + 8 * r;
#pragma unroll
      for (int n = 0; n < Head / 8; n += 4) {
        uint32_t pairs[4];
#pragma unroll
        for (int i = 0; i < 4; ++i)
          pairs[i] = to_halves(sums[4 * (n + i) + 2 * r] * scale, sums[4 * (n + i) + 2 * r + 1] * scale);
        uint4 eight = gather_eight(pairs);
        size_t at = (first + row * stride) / 8 + n + lane % 4;
        if (row < rows && fp8) static_cast<uint2*>(out)[at] = to_fp8s(eight);
        if (row < rows && !fp8) static_cast<uint4*>(out)[at] = eight;
      }
    }
  }
};

}  // namespace bertqa
