// A window's runners-up, on the host. bertqa/decode/nbest.py finds the same in Python, several times as slowly.
#include <algorithm>
#include <cmath>
#include <vector>

#include "bertqa_plugins.h"

int bertqa_distinct_spans(const float* logits, const uint8_t* boundaries, const int32_t* scopes, int length, int max_span,
                          int count, int32_t* spans) {
  std::vector<float> end_logits(length);  // Minus infinity where no span may end.
  for (int i = 0; i < length; ++i) end_logits[i] = boundaries[length + i] ? logits[2 * i + 1] : -INFINITY;

  // For each start, its best end before `limit`, or -1, and that span's sum of logits.
  std::vector<int> ends(length, -1);
  std::vector<double> sums(length, -INFINITY);
  auto search = [&](int start, int limit) {
    float highest = -INFINITY;
    int best = -1, reach = boundaries[start] ? std::min(limit, start + max_span) : start;
    for (int end = start; end < reach; ++end) {
      float logit = scopes[length + end] == scopes[start] ? end_logits[end] : -INFINITY;
      best = logit > highest ? end : best, highest = std::max(highest, logit);
    }
    ends[start] = best, sums[start] = double(logits[2 * start]) + highest;
  };
  for (int start = 0; start < length; ++start) search(start, length);

  for (int found = 1; found < count; ++found) {
    // The span that was found last takes its tokens, so spans that reached into it must end before it.
    int first = spans[2 * found - 2], last = spans[2 * found - 1];
    for (int start = std::max(0, first - max_span); start <= last; ++start)
      if (ends[start] >= first) search(start, first);
    int best = -1;
    double highest = -INFINITY;
    for (int start = 0; start < length; ++start)
      if (sums[start] > highest) highest = sums[start], best = start;
    if (best < 0) return found;
    spans[2 * found] = best, spans[2 * found + 1] = ends[best];
  }
  return count;
}
