// What Hopper's GEMMs do with their sums: bias and activation, or a deferred LayerNorm (see bertqa_plugins.h).
//
// With weights in the order of `map_weights`, accumulator 16 * n + 4 * i + 2 * r + e of a lane is output
// 32 * n + 8 * (lane % 4) + 2 * i + e of its row r. A lane thus has eight outputs in a row, for one 16-byte access.
#pragma once

#include "hopper.cuh"

namespace bertqa {

// Deferred rows are not yet normalized, and can pass FP8's largest value. Their statistics undo this factor too.
constexpr float kDeferredScale = 0.125f;

inline bool defers_norm(const bertqa_gemm& p) { return p.gamma; }

// Whether a kernel whose warpgroups each make `width` outputs has an epilogue for this GEMM.
inline bool epilogue_fits(const bertqa_gemm& p, int width) {
  if (p.statistics.parts > kMostParts) return false;
  // An activation is followed by another GEMM, so its output has the type of its input.
  if (!defers_norm(p)) return !p.residual && p.out_type == (p.activation ? p.in_type : BERTQA_FP16);
  bool parts_fit = p.out_statistics.parts <= kMostParts && p.out_statistics.parts * width == p.outputs;
  bool types_fit = p.out_type == BERTQA_FP16 && (p.in_type == BERTQA_FP8) == !!p.out_fp8;
  return p.bias && p.residual && p.statistics.parts && !p.activation && parts_fit && types_fit;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// A warp's rth row for this lane, counted from the warp's first.
__device__ __forceinline__ int row_of(int r) { return 64 * (r / 2) + 8 * (r % 2) + threadIdx.x % 32 / 4; }

// The statistics of a warp's 16 * Parts rows. Each lane asks at once for `Loads` parts of one row, and they are added
// up later, so that the main loop can hide the wait.
template <int Parts, int Loads>
struct RowStatistics {
  static_assert(Parts == 1 || Parts == 2, "a row has two lanes, or one");
  static constexpr int kRows = 16 * Parts, kSharers = 32 / kRows;
  const float2* own;
  float2 loaded[Loads];

  __device__ __forceinline__ RowStatistics(const bertqa_gemm& p, int first_row) {
    int index = threadIdx.x % kRows, row = first_row + 64 * (index / 16) + index % 16;
    own = reinterpret_cast<const float2*>(p.statistics.data) + min(row, p.rows - 1);
#pragma unroll
    for (int i = 0; i < Loads; ++i) loaded[i] = part(i) < p.statistics.parts ? __ldcg(own + part(i) * p.rows) : float2{};
  }

  static __device__ __forceinline__ int part(int i) { return kSharers * i + threadIdx.x % 32 / kRows; }

  // For each of this lane's rows: `scale` over its divisor, and its mean times that.
  __device__ __forceinline__ void find(const bertqa_gemm& p, float scale, float2 (&rows)[2 * Parts]) const {
    float2 sum = loaded[0];
#pragma unroll
    for (int i = 1; i < Loads; ++i) sum.x += loaded[i].x, sum.y += loaded[i].y;
#pragma unroll 1
    for (int i = Loads; part(i) < p.statistics.parts; ++i) {
      float2 more = __ldcg(own + part(i) * p.rows);
      sum.x += more.x, sum.y += more.y;
    }
    if (kSharers == 2) sum.x += __shfl_xor_sync(~0u, sum.x, 16), sum.y += __shfl_xor_sync(~0u, sum.y, 16);
    float factor = p.statistics.parts ? scale * rsqrtf(sum.x) : scale;
#pragma unroll
    for (int r = 0; r < 2 * Parts; ++r) {
      int holder = 8 * r + threadIdx.x % 32 / 4;
      rows[r] = {__shfl_sync(~0u, factor, holder), __shfl_sync(~0u, factor * sum.y, holder)};
    }
  }
};

// This lane's nth eight of a bias or gamma, loaded when it is used. A null one gives zeros.
struct Vector {
  const uint4* own;

  __device__ __forceinline__ Vector(const void* values, int first)
      : own(values ? static_cast<const uint4*>(values) + first / 8 + threadIdx.x % 4 : nullptr) {}
  __device__ __forceinline__ uint4 operator[](int n) const { return own ? __ldg(own + 4 * n) : uint4{}; }
};

// The same, loaded ahead.
template <int Width>
struct LoadedVector {
  uint4 eights[Width / 32];

  __device__ __forceinline__ LoadedVector(Vector vector) {
#pragma unroll
    for (int n = 0; n < Width / 32; ++n) eights[n] = vector[n];
  }
  __device__ __forceinline__ uint4 operator[](int n) const { return eights[n]; }
};

__device__ __forceinline__ float2 pair_of(const uint4& eight, int i) { return to_floats((&eight.x)[i]); }

// Where this lane's first eight outputs of a row go, in eights.
__device__ __forceinline__ size_t place_of(const bertqa_gemm& p, int row, int first_output) {
  return (size_t(row) * p.outputs + first_output) / 8 + threadIdx.x % 4;
}

template <int Activation, bool Fp8, int Parts, int Count, typename Biases>
__device__ __forceinline__ void store_activated(const float (&acc)[Parts][Count], const float2 (&rows)[2 * Parts],
                                                const Biases& biases, const bertqa_gemm& p, int first_row, int first_output) {
  static_assert(Count % 16 == 0, "four lanes store 32 outputs at a time");
#pragma unroll
  for (int n = 0; n < Count / 16; ++n) {
    uint4 bias = biases[n];
#pragma unroll
    for (int r = 0; r < 2 * Parts; ++r) {
      uint32_t pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        pairs[i] = output_pair<Activation, Fp8>(&acc[r / 2][16 * n + 4 * i + 2 * (r % 2)], rows[r].x, pair_of(bias, i));
      int row = first_row + row_of(r);
      size_t at = place_of(p, row, first_output) + 4 * n;
      if (row >= p.rows) continue;
      if constexpr (Fp8) static_cast<uint2*>(p.out)[at] = {pairs[0] | pairs[1] << 16, pairs[2] | pairs[3] << 16};
      else static_cast<uint4*>(p.out)[at] = {pairs[0], pairs[1], pairs[2], pairs[3]};
    }
    __syncwarp();  // Or the compiler would hold back all the stores, and send them in one burst.
  }
}

// Adds the residual, normalized and less its mean, and the bias. The sums lack the weights' scale, so both are divided
// by it. `residual(r, n)` gives this lane's nth eight of its rth row.
template <int Parts, int Count, typename Residual, typename Statistics, typename Biases>
__device__ __forceinline__ void add_residual(float (&acc)[Parts][Count], Residual residual, const Statistics& statistics,
                                             const Biases& biases, const bertqa_gemm& p) {
  float unscale = __fdividef(1, p.scale);
  float2 rows[2 * Parts];
  statistics.find(p, unscale, rows);
#pragma unroll
  for (int n = 0; n < Count / 16; ++n) {
    uint4 bias = biases[n];
#pragma unroll
    for (int r = 0; r < 2 * Parts; ++r) {
      uint4 eight = residual(r, n);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float* pair = &acc[r / 2][16 * n + 4 * i + 2 * (r % 2)];
        pair[0] = fmaf(pair_of(eight, i).x, rows[r].x, fmaf(pair_of(bias, i).x, unscale, pair[0] - rows[r].y));
        pair[1] = fmaf(pair_of(eight, i).y, rows[r].x, fmaf(pair_of(bias, i).y, unscale, pair[1] - rows[r].y));
      }
    }
  }
}

// Stores the sums times gamma, and this tile's part of each row's statistics.
template <bool Fp8, int Parts, int Count, typename Gammas>
__device__ __forceinline__ void store_deferred(const float (&acc)[Parts][Count], const Gammas& gammas, const bertqa_gemm& p,
                                               int first_row, int first_output) {
  float scale = p.scale * kDeferredScale, squares[2 * Parts] = {}, sums[2 * Parts] = {};
#pragma unroll
  for (int n = 0; n < Count / 16; ++n) {
    uint4 gamma = gammas[n];
#pragma unroll
    for (int r = 0; r < 2 * Parts; ++r) {
      uint32_t halves[4], bytes[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* pair = &acc[r / 2][16 * n + 4 * i + 2 * (r % 2)];
        float low = pair[0] * (pair_of(gamma, i).x * scale), high = pair[1] * (pair_of(gamma, i).y * scale);
        squares[r] = fmaf(pair[0], pair[0], fmaf(pair[1], pair[1], squares[r])), sums[r] += low + high;
        halves[i] = to_halves(low, high), bytes[i] = to_fp8s(low, high);
      }
      int row = first_row + row_of(r);
      size_t at = place_of(p, row, first_output) + 4 * n;
      if (row >= p.rows) continue;
      static_cast<uint4*>(p.out)[at] = {halves[0], halves[1], halves[2], halves[3]};
      if constexpr (Fp8) static_cast<uint2*>(p.out_fp8)[at] = {bytes[0] | bytes[1] << 16, bytes[2] | bytes[3] << 16};
    }
    __syncwarp();
  }
  int part = first_output / (2 * Count);
  float share = __fdividef(1, p.outputs), epsilon = part ? 0 : p.epsilon * kDeferredScale * kDeferredScale;
#pragma unroll
  for (int r = 0; r < 2 * Parts; ++r) {
    int row = first_row + row_of(r);
    float2 own = {quad_sum(squares[r]) * scale * scale * share + epsilon, quad_sum(sums[r]) * share};
    if (row < p.rows && threadIdx.x % 4 == 0) reinterpret_cast<float2*>(p.out_statistics.data)[part * p.rows + row] = own;
  }
}
#endif

}  // namespace bertqa
