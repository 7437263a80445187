// A row of activations spread over one warp's registers, eight values to a 16-byte access.
#pragma once

#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <type_traits>

#include "launch.cuh"

namespace bertqa {

constexpr int kRowsPerBlock = 4;
constexpr int kMostParts = 32;  // Of a row's statistics: one for each lane of a warp.

__device__ __forceinline__ float warp_sum(float value) {
#pragma unroll
  for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

// Over the four neighbouring lanes that share a row of an MMA.
__device__ __forceinline__ float quad_sum(float value) {
  value += __shfl_xor_sync(~0u, value, 1);
  return value + __shfl_xor_sync(~0u, value, 2);
}

__device__ __forceinline__ uint32_t to_halves(float low, float high) {
  half2 pair = __floats2half2_rn(low, high);
  return reinterpret_cast<uint32_t&>(pair);
}

__device__ __forceinline__ float2 to_floats(uint32_t pair) { return __half22float2(reinterpret_cast<half2&>(pair)); }

// Activations need no scale: E4M3 spans 0.002 to 448, which covers them, and saturates beyond.
__device__ __forceinline__ uint32_t to_fp8s(float low, float high) {
  return __nv_cvt_float2_to_fp8x2({low, high}, __NV_SATFINITE, __NV_E4M3);
}

// An MMA spreads every eight outputs over four neighbouring lanes, two to a lane. This transposes four such groups,
// so that the nth lane holds all eight outputs of the nth group and can store them as 16 bytes.
__device__ __forceinline__ uint4 transpose_quad(uint32_t (&pairs)[4]) {
#pragma unroll
  for (int distance = 1; distance <= 2; distance *= 2) {
    bool upper = threadIdx.x & distance;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i & distance) continue;
      uint32_t traded = __shfl_xor_sync(~0u, upper ? pairs[i] : pairs[i + distance], distance);
      pairs[i] = upper ? traded : pairs[i], pairs[i + distance] = upper ? pairs[i + distance] : traded;
    }
  }
  return {pairs[0], pairs[1], pairs[2], pairs[3]};
}

// The first column of this lane's nth access.
__device__ __forceinline__ int column_of(int chunk) { return (chunk * 32 + threadIdx.x % 32) * 8; }

template <int Chunks>
struct HalfRow {
  uint4 chunks[Chunks];

  // Zeros past the width, and for a null row.
  __device__ HalfRow(const half* row, int width) {
#pragma unroll
    for (int c = 0; c < Chunks; ++c)
      chunks[c] = row && column_of(c) < width ? *reinterpret_cast<const uint4*>(row + column_of(c)) : uint4{};
  }

  __device__ float operator[](int i) const { return __half2float(reinterpret_cast<const half*>(chunks)[i]); }
};

template <int Chunks>
struct FloatRow {
  float values[8 * Chunks] = {};

  __device__ void add(const HalfRow<Chunks>& row, float factor = 1) {
#pragma unroll
    for (int i = 0; i < 8 * Chunks; ++i) values[i] = fmaf(row[i], factor, values[i]);
  }

  __device__ void add(const float* row, int width) {
#pragma unroll
    for (int i = 0; i < 8 * Chunks; i += 4) {
      int column = column_of(i / 8) + i % 8;
      float4 four = column < width ? *reinterpret_cast<const float4*>(row + column) : float4{};
      values[i] += four.x, values[i + 1] += four.y, values[i + 2] += four.z, values[i + 3] += four.w;
    }
  }

  // The variance is taken about the mean, since a mean of squares cancels badly when activations are large.
  __device__ void store_normalized(const HalfRow<Chunks>& gamma, const HalfRow<Chunks>& beta, float epsilon, int width,
                                   half* out, uint8_t* out_fp8, float2* statistics) {
    float sum = 0, squares = 0, stored = 0, per_value = __frcp_rn(width);
#pragma unroll
    for (int i = 0; i < 8 * Chunks; ++i) sum += values[i];
    float mean = warp_sum(sum) * per_value;
#pragma unroll
    for (int i = 0; i < 8 * Chunks; ++i) {
      values[i] = column_of(i / 8) < width ? values[i] - mean : 0;
      squares += values[i] * values[i];
    }
    float scale = rsqrtf(warp_sum(squares) * per_value + epsilon);
#pragma unroll
    for (int c = 0; c < Chunks; ++c) {
      if (column_of(c) >= width) continue;
      float y[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) stored += y[i] = values[8 * c + i] * scale * gamma[8 * c + i] + beta[8 * c + i];
      *reinterpret_cast<uint4*>(out + column_of(c)) = {to_halves(y[0], y[1]), to_halves(y[2], y[3]),
                                                       to_halves(y[4], y[5]), to_halves(y[6], y[7])};
      if (out_fp8)
        *reinterpret_cast<uint2*>(out_fp8 + column_of(c)) = {to_fp8s(y[0], y[1]) | to_fp8s(y[2], y[3]) << 16,
                                                             to_fp8s(y[4], y[5]) | to_fp8s(y[6], y[7]) << 16};
    }
    if (statistics) *statistics = {1, warp_sum(stored) * per_value};
  }
};

// Calls `use` with the number of chunks that holds `width`, as a compile-time constant.
template <typename Use>
int with_chunks(int width, Use use) {
  if (width % 8 || width > 2048) return fail(BERTQA_UNSUPPORTED, "width %d is not a multiple of 8 up to 2048", width);
  if (width <= 256) return use(std::integral_constant<int, 1>());
  if (width <= 768) return use(std::integral_constant<int, 3>());
  if (width <= 1024) return use(std::integral_constant<int, 4>());
  return use(std::integral_constant<int, 8>());
}

}  // namespace bertqa
