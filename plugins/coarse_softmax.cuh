// An online softmax for FP8. Its exponentials are typically 2% off, which is less than E4M3's rounding of the output.
// It works on pairs of FP16 scores, and builds each power of two from its bits.
#pragma once

#include "attention.cuh"

namespace bertqa {

template <int Head, int Keys>
struct CoarseSoftmax : Softmax<Head, Keys> {
  using Exact = Softmax<Head, Keys>;
  using Scores = half2[Keys / 4];  // The ith pair is of row i % 2, from column 8 * (i / 2) + 2 * (lane % 4).

  // From 16 to 32, the ten low bits of an FP16 number are four of its whole part and six of its fraction. Shifted left
  // by four, they are an exponent and a mantissa: 2 ^ (x - 31), but with a straight line between whole powers.
  // At 16 it is exactly zero, so a hidden key has no weight.
  static constexpr float kLowest = 16, kHighest = 31;
  static constexpr uint32_t kBitsOfLowest = 0x4C004C00;
  float offsets[2] = {INFINITY, INFINITY};  // What brings each row's highest scaled score so far to kHighest.

  // Hides every key before `first`.
  static __device__ __forceinline__ void hide_before(Scores& scores, int first) {
    float edge = first - 0.5f - 2 * (threadIdx.x % 4);
    half2 edges = __floats2half2_rn(edge, edge - 1);
#pragma unroll
    for (int i = 0; i < Keys / 4; ++i) {
      // Minus infinity before the edge, and plus infinity past it. It takes fewer instructions than comparing.
      half2 ceiling = (__float2half2_rn(8 * (i / 2)) - edges) * __float2half2_rn(INFINITY);
      scores[i] = __hmin2(scores[i], ceiling);
    }
  }

  // Leaves exponents from kLowest to kHighest, which `prepare` turns into powers.
  __device__ __forceinline__ void exponentiate(Scores& scores) {
    half2 scale = __float2half2_rn(Exact::kScale), lowest = __float2half2_rn(kLowest);
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      half2 even = scores[r], odd = scores[r + 2];
#pragma unroll
      for (int i = r + 4; i < Keys / 4; i += 4) even = __hmax2(even, scores[i]), odd = __hmax2(odd, scores[i + 2]);
      half2 most = __hmax2(even, odd);
      most = __hmax2(most, __shfl_xor_sync(~0u, most, 1));
      most = __hmax2(most, __shfl_xor_sync(~0u, most, 2));
      half offset = __float2half_rd(fminf(offsets[r], kHighest - float(__hmax(most.x, most.y)) * float(scale.x)));
      this->rescale[r] = fast_exp2(float(offset) - offsets[r]);
      offsets[r] = offset;
#pragma unroll
      for (int i = r; i < Keys / 4; i += 2) scores[i] = __hmax2(__hfma2(scores[i], scale, __half2half2(offset)), lowest);
    }
  }

  __device__ __forceinline__ float exponent(int r) const { return kHighest - offsets[r]; }

  __device__ __forceinline__ void prepare(const Scores& scores, uint32_t (&probs)[Keys / 16][4]) {
#pragma unroll
    for (int i = 0; i < Head / 2; ++i) this->acc[i] *= this->rescale[i / 2 % 2];
    half2 sums[4];  // Two for each row, to halve the chain of additions.
#pragma unroll
    for (int i = 0; i < Keys / 4; ++i) {
      uint32_t powers = probs[i / 4][i % 4] = (reinterpret_cast<const uint32_t&>(scores[i]) - kBitsOfLowest) << 4;
      sums[i % 4] = i < 4 ? reinterpret_cast<half2&>(powers) : sums[i % 4] + reinterpret_cast<half2&>(powers);
    }
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float2 sum = __half22float2(sums[r] + sums[r + 2]);
      this->row_sum[r] = fmaf(this->row_sum[r], this->rescale[r], sum.x + sum.y);
    }
  }
};

}  // namespace bertqa
