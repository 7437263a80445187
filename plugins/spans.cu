// Each sequence's best span, by one block. Its arrays may be across the PCIe bus, so each is read only once.
#include <cmath>

#include "rows.cuh"

namespace bertqa {
namespace {

constexpr int kWarps = 8, kThreads = 32 * kWarps;

struct alignas(16) Best {
  float value = -INFINITY;
  int opening = -1;
  float start_peak = -INFINITY, end_peak = -INFINITY;

  // The earlier opening wins a tie.
  __device__ void merge(const Best& other) {
    if (other.value > value || (other.value == value && other.opening < opening)) value = other.value, opening = other.opening;
    start_peak = fmaxf(start_peak, other.start_peak), end_peak = fmaxf(end_peak, other.end_peak);
  }

  __device__ Best from_lane(int distance) const {
    auto trade = [=](auto mine) { return __shfl_xor_sync(~0u, mine, distance); };
    return {trade(value), trade(opening), trade(start_peak), trade(end_peak)};
  }
};

struct Summaries {
  Best best[kWarps];
  float2 totals[kWarps];
};

__device__ __forceinline__ int best_closing(const float2* scores, int opening, int limit) {
  int closing = opening;
  float most = scores[opening].y;
  for (int i = opening + 1; i < limit; ++i)
    if (scores[i].y > most) most = scores[i].y, closing = i;
  return closing;
}

__global__ void __launch_bounds__(kThreads)
    best_spans(const float2* logits, const uint8_t* edges, const int32_t* firsts, int longest, bertqa_span* out) {
  extern __shared__ Summaries summaries[];
  float2* scores = reinterpret_cast<float2*>(summaries + 1);
  int warp = threadIdx.x / 32, first = firsts[blockIdx.x], length = firsts[blockIdx.x + 1] - first;
  for (int i = threadIdx.x; i < length; i += kThreads) {
    float2 pair = logits[first + i];
    uint8_t edge = edges[first + i];
    scores[i] = {edge & BERTQA_OPENS ? pair.x : -INFINITY, edge & BERTQA_CLOSES ? pair.y : -INFINITY};
  }
  __syncthreads();

  auto closing_of = [&](int opening) { return best_closing(scores, opening, opening + min(longest, length - opening)); };
  Best best;
  for (int i = threadIdx.x; i < length; i += kThreads)
    best.merge({scores[i].x + scores[closing_of(i)].y, i, scores[i].x, scores[i].y});
  for (int distance = 16; distance; distance /= 2) best.merge(best.from_lane(distance));
  if (threadIdx.x % 32 == 0) summaries->best[warp] = best;
  __syncthreads();
  for (const Best& other : summaries->best) best.merge(other);
  if (best.opening < 0) {
    if (threadIdx.x == 0) out[blockIdx.x] = {-1, -1, 0};
    return;
  }

  float2 total = {};
  for (int i = threadIdx.x; i < length; i += kThreads)
    total.x += expf(scores[i].x - best.start_peak), total.y += expf(scores[i].y - best.end_peak);
  total = {warp_sum(total.x), warp_sum(total.y)};
  if (threadIdx.x % 32 == 0) summaries->totals[warp] = total;
  __syncthreads();
  if (threadIdx.x) return;
  for (int i = 1; i < kWarps; ++i) total.x += summaries->totals[i].x, total.y += summaries->totals[i].y;
  int closing = closing_of(best.opening);
  float below_peaks = (scores[best.opening].x - best.start_peak) + (scores[closing].y - best.end_peak);
  out[blockIdx.x] = {best.opening, closing, expf(below_peaks) / (total.x * total.y)};
}

}  // namespace
}  // namespace bertqa

int bertqa_best_spans(const float* logits, const uint8_t* edges, const int32_t* firsts, int batch, int length,
                      int longest, bertqa_span* out, void* stream) {
  using namespace bertqa;
  if (longest < 1) return fail(BERTQA_BAD_INPUT, "no span has %d tokens", longest);
  return launch(best_spans, batch, kThreads, sizeof(Summaries) + length * sizeof(float2), stream, logits, edges, firsts,
                longest, out);
}
