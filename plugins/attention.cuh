// The online softmax that both attention kernels keep.
#pragma once

#include "packing.cuh"
#include "rows.cuh"

namespace bertqa {

int hopper_attention(const void* qkv, Packing packing, int heads, void* out, int out_type, void* stream);

__device__ __forceinline__ float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The softmax of a warp's 16 queries, over blocks of `Keys` keys. An MMA leaves a lane's ith score or output at row
// lane / 4 + 8 * (i / 2 % 2), column 8 * (i / 4) + 2 * (lane % 4) + i % 2.
template <int Head, int Keys>
struct Softmax {
  static_assert(Head == 32 || Head == 64, "kScale is written out for these head sizes");
  static_assert(Keys % 16 == 0, "P x V consumes 16 keys an MMA");
  static constexpr float kScale = 1.44269504f * (Head == 64 ? 0.125f : 0.17677670f);  // log2(e) / sqrt(Head)
  using Scores = float[Keys / 2];
  float acc[Head / 2] = {}, row_max[2] = {-INFINITY, -INFINITY}, row_sum[2] = {}, rescale[2];

  // Hides every key outside [first, end).
  static __device__ __forceinline__ void keep(float (&scores)[Keys / 2], int first, int end) {
    int own = 2 * (threadIdx.x % 4);
#pragma unroll
    for (int i = 0; i < Keys / 2; ++i) {
      int column = 8 * (i / 4) + i % 2;
      if ((first && column < first - own) || (end < Keys && column >= end - own)) scores[i] = -INFINITY;
    }
  }

  static __device__ __forceinline__ void hide_before(Scores& scores, int first) { keep(scores, first, Keys); }

  // Turns scores into unnormalized probabilities. It leaves `acc` alone, which the tensor cores may still be adding to.
  __device__ __forceinline__ void exponentiate(float (&scores)[Keys / 2]) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float even = row_max[r], odd = even;
#pragma unroll
      for (int i = 2 * r; i < Keys / 2; i += 4) even = fmaxf(even, scores[i]), odd = fmaxf(odd, scores[i + 1]);
      float new_max = fmaxf(even, odd);
      new_max = fmaxf(new_max, __shfl_xor_sync(~0u, new_max, 1));
      new_max = fmaxf(new_max, __shfl_xor_sync(~0u, new_max, 2));
      rescale[r] = fast_exp2((row_max[r] - new_max) * kScale);
      row_max[r] = new_max;
      row_sum[r] *= rescale[r];
#pragma unroll
      for (int i = 2 * r; i < Keys / 2; i += 4) {
        scores[i] = fast_exp2(fmaf(scores[i], kScale, -new_max * kScale));
        scores[i + 1] = fast_exp2(fmaf(scores[i + 1], kScale, -new_max * kScale));
        row_sum[r] += scores[i] + scores[i + 1];
      }
    }
  }

  // The probabilities so far have been divided by two to this power.
  __device__ __forceinline__ float exponent(int r) const { return __fmul_rn(row_max[r], kScale); }

  // Rescales the output so far to the new maximum, and packs this block's probabilities as FP16 for P x V.
  __device__ __forceinline__ void prepare(const float (&scores)[Keys / 2], uint32_t (&probs)[Keys / 16][4]) {
#pragma unroll
    for (int i = 0; i < Head / 2; ++i) acc[i] *= rescale[i / 2 % 2];
#pragma unroll
    for (int i = 0; i < Keys / 4; ++i) probs[i / 4][i % 4] = to_halves(scores[2 * i], scores[2 * i + 1]);
  }

  __device__ __forceinline__ void store(void* out, bool fp8, size_t first, int stride, int rows) const {
    float scales[2];
#pragma unroll
    for (int r = 0; r < 2; ++r) scales[r] = __fdividef(1, quad_sum(row_sum[r]));
    int row = threadIdx.x % 32 / 4;
    size_t upper = (first + row * stride) / 8 + threadIdx.x % 4, lower = upper + stride;  // In eights, 8 rows apart.
    auto scaled = [&](int n, int r) { return float2{acc[4 * n + 2 * r] * scales[r], acc[4 * n + 2 * r + 1] * scales[r]}; };
#pragma unroll
    for (int n = 0; n < Head / 8; n += 4) {
      uint32_t pairs[2][4];
      if (fp8) {  // A word holds a pair from each row, so one transposition serves both.
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          float2 above = scaled(n + i, 0), below = scaled(n + i, 1);
          pairs[0][i] = to_fp8s(above.x, above.y) | to_fp8s(below.x, below.y) << 16;
        }
        uint4 both = transpose_quad(pairs[0]);
        auto* to = static_cast<uint2*>(out) + n;
        if (row < rows) to[upper] = {__byte_perm(both.x, both.y, 0x5410), __byte_perm(both.z, both.w, 0x5410)};
        if (row + 8 < rows) to[lower] = {__byte_perm(both.x, both.y, 0x7632), __byte_perm(both.z, both.w, 0x7632)};
        continue;
      }
#pragma unroll
      for (int r = 0; r < 2; ++r) {
#pragma unroll
        for (int i = 0; i < 4; ++i) pairs[r][i] = to_halves(scaled(n + i, r).x, scaled(n + i, r).y);
        uint4 eight = transpose_quad(pairs[r]);
        if (row + 8 * r < rows) static_cast<uint4*>(out)[(r ? lower : upper) + n] = eight;
      }
    }
  }
};

}  // namespace bertqa
