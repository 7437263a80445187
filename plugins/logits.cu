#include "packing.cuh"
#include "rows.cuh"

namespace bertqa {

constexpr int kRows = 8;

template <int Chunks>
static __global__ void logits(const half* x, const float2* statistics, int parts, Packing packing, int width,
                              const half* weight, const half* bias, float2* out) {
  __shared__ float2 results[kRows];
  size_t first = blockIdx.x * kRows, row = first + threadIdx.x / 32;
  HalfRow<Chunks> for_start(weight, width), for_end(weight + width, width);
  float2 biases = {__half2float(bias[0]), __half2float(bias[1])};
  int tokens = packing.token_count();
  int place = threadIdx.x < kRows && first + threadIdx.x < tokens ? packing.tokens()[first + threadIdx.x].place : -1;
  wait_for_previous_kernel();

  int lane = threadIdx.x % 32;
  float variance = lane < parts && row < tokens ? statistics[lane * packing.capacity + row].x : 0;
  HalfRow<Chunks> values(row < tokens ? x + row * width : nullptr, width);
  float start = 0, end = 0;
#pragma unroll
  for (int i = 0; i < 8 * Chunks; ++i) start += values[i] * for_start[i], end += values[i] * for_end[i];
  float scale = parts ? rsqrtf(warp_sum(variance)) : 1;
  start = scale * warp_sum(start), end = scale * warp_sum(end);
  if (lane == 0) results[threadIdx.x / 32] = {start + biases.x, end + biases.y};
  __syncthreads();
  if (place >= 0) out[place] = results[threadIdx.x];  // One write a block, because `out` may be across the PCIe bus.
}

}  // namespace bertqa

int bertqa_logits(const void* x, const float* statistics, int parts, const int32_t* packing, int capacity, int width,
                  const void* weight, const void* bias, float* out, int clear, void* stream) {
  using namespace bertqa;
  if (parts > kMostParts) return fail(BERTQA_UNSUPPORTED, "%d parts of statistics are too many", parts);
  if (clear) BERTQA_TRY(check(cudaMemsetAsync(out, 0, capacity * sizeof(float2), static_cast<cudaStream_t>(stream))));
  return with_chunks(width, [&](auto chunks) {
    return launch(logits<chunks()>, ceil_div(capacity, kRows), 32 * kRows, 0, stream, x, statistics, parts,
                  Packing(packing, capacity), width, weight, bias, out);
  });
}
