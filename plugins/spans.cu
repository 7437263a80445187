// Each sequence's best span, by one block. Its arrays may be across the PCIe bus, so each is read only once.
#include <cmath>

#include "rows.cuh"
#include "spans.cuh"

namespace bertqa {
namespace {

constexpr int kWarps = 8, kThreads = 32 * kWarps;

struct Best {
  float value = -INFINITY;
  int start = -1;
  float end_score = -INFINITY, start_max = -INFINITY, end_max = -INFINITY;

  // The earlier start wins a tie.
  __device__ void merge(const Best& other) {
    if (other.value > value || (other.value == value && other.start < start))
      value = other.value, start = other.start, end_score = other.end_score;
    start_max = fmaxf(start_max, other.start_max), end_max = fmaxf(end_max, other.end_max);
  }

  __device__ Best from_lane(int distance) const {
    auto shuffle = [=](auto mine) { return __shfl_xor_sync(~0u, mine, distance); };
    return {shuffle(value), shuffle(start), shuffle(end_score), shuffle(start_max), shuffle(end_max)};
  }
};

struct Summaries {
  Best best[kWarps];
  float2 totals[kWarps];
};

__device__ __forceinline__ float highest_end(const float2* scores, int start, int limit) {
  float most = -INFINITY;
#pragma unroll 8
  for (int i = start; i < limit; ++i) most = fmaxf(most, scores[i].y);
  return most;
}

__global__ void __launch_bounds__(kThreads)
    best_spans(const float2* logits, const uint8_t* boundaries, const int32_t* firsts, int max_span, bertqa_span* out) {
  extern __shared__ Summaries summaries[];
  float2* scores = reinterpret_cast<float2*>(summaries + 1);
  int warp = threadIdx.x / 32, first = firsts[blockIdx.x], length = firsts[blockIdx.x + 1] - first;
  for (int i = threadIdx.x; i < length; i += kThreads) {
    float2 pair = logits[first + i];
    uint8_t flags = boundaries[first + i];
    scores[i] = {flags & BERTQA_MAY_START ? pair.x : -INFINITY, flags & BERTQA_MAY_END ? pair.y : -INFINITY};
  }
  __syncthreads();

  Best best;
  for (int i = threadIdx.x; i < length; i += kThreads) {
    float end_score = highest_end(scores, i, i + min(max_span, length - i));
    best.merge({scores[i].x + end_score, i, end_score, scores[i].x, scores[i].y});
  }
  for (int distance = 16; distance; distance /= 2) best.merge(best.from_lane(distance));
  if (threadIdx.x % 32 == 0) summaries->best[warp] = best;
  __syncthreads();
  for (const Best& other : summaries->best) best.merge(other);
  if (best.start < 0) {
    if (threadIdx.x == 0) out[blockIdx.x] = {-1, -1, 0};
    return;
  }

  float2 total = {};
  for (int i = threadIdx.x; i < length; i += kThreads)
    total.x += expf(scores[i].x - best.start_max), total.y += expf(scores[i].y - best.end_max);
  total = {warp_sum(total.x), warp_sum(total.y)};
  if (threadIdx.x % 32 == 0) summaries->totals[warp] = total;
  __syncthreads();
  if (threadIdx.x) return;
  for (int i = 1; i < kWarps; ++i) total.x += summaries->totals[i].x, total.y += summaries->totals[i].y;
  int end = best.start;
  while (end < length - 1 && scores[end].y != best.end_score) ++end;
  float below_maxima = (scores[best.start].x - best.start_max) + (scores[end].y - best.end_max);
  out[blockIdx.x] = {best.start, end, expf(below_maxima) / (total.x * total.y)};
}

}  // namespace
}  // namespace bertqa

int bertqa_best_spans(const float* logits, const uint8_t* boundaries, const int32_t* firsts, int batch, int length,
                      int max_span, bertqa_span* out, void* stream) {
  using namespace bertqa;
  if (max_span < 1) return fail(BERTQA_BAD_INPUT, "no span has %d tokens", max_span);
  return launch(best_spans, batch, kThreads, sizeof(Summaries) + length * sizeof(float2), stream, logits, boundaries, firsts,
                max_span, out);
}

int bertqa_spans_apart(const float* logits, const uint8_t* boundaries, const int32_t* scopes, int length, int max_span,
                       const int32_t* taken, int taken_count, int count, int32_t* out) {
  return bertqa::spans_apart(logits, boundaries, scopes, length, max_span, taken, taken_count, count, out);
}
