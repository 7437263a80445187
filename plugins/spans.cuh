// The span search of `bertqa_best_spans`, for one sequence on the host.
#pragma once

#include <algorithm>
#include <cmath>

#include "bertqa_plugins.h"

namespace bertqa {

// `logits` are (length, 2).
inline bertqa_span best_span_on_host(const float* logits, const uint8_t* may_start, const uint8_t* may_end, int length,
                                     int max_span) {
  auto start_score = [&](int i) { return may_start[i] ? logits[2 * i] : -INFINITY; };
  auto end_score = [&](int i) { return may_end[i] ? logits[2 * i + 1] : -INFINITY; };
  bertqa_span best = {-1, -1, 0};
  float best_score = -INFINITY, start_max = -INFINITY, end_max = -INFINITY;
  for (int end = 0, start = 0; end < length; ++end) {
    // The best start within reach of this end. Only when it drops out of reach are the others looked at again.
    for (int i = end - start < max_span ? end : ++start; i <= end; ++i)
      if (start_score(i) > start_score(start)) start = i;
    if (float score = start_score(start) + end_score(end); score > best_score) best_score = score, best = {start, end, 0};
    start_max = std::max(start_max, start_score(end)), end_max = std::max(end_max, end_score(end));
  }
  if (best.start < 0) return best;
  float start_total = 0, end_total = 0;
  for (int i = 0; i < length; ++i) start_total += expf(start_score(i) - start_max), end_total += expf(end_score(i) - end_max);
  best.probability = expf((start_score(best.start) - start_max) + (end_score(best.end) - end_max)) / (start_total * end_total);
  return best;
}

}  // namespace bertqa
