// The span searches of one sequence, on the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>
#include <vector>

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

// A stretch of tokens that no listed span touches, with the best span inside it.
struct Gap {
  int begin, end;
  float score = -INFINITY;
  int first = -1, last = -1;

  // The earliest span wins a tie.
  bool operator<(const Gap& other) const {
    return std::tie(score, other.first, other.last) < std::tie(other.score, first, last);
  }
};

inline Gap searched(Gap gap, const float* logits, const uint8_t* boundaries, const int32_t* scopes, int length,
                    int max_span, std::vector<int>& best_starts) {
  std::fill(best_starts.begin(), best_starts.end(), -1);
  auto offer_start = [&](int i) {
    int& best = best_starts[scopes ? scopes[i] : 0];
    if (boundaries[i] && (best < 0 || logits[2 * i] > logits[2 * best])) best = i;
  };
  for (int last = gap.begin; last < gap.end; ++last) {
    offer_start(last);
    if (!boundaries[length + last]) continue;
    int& first = best_starts[scopes ? scopes[length + last] : 0];
    if (first >= 0 && last - first >= max_span) {  // It has dropped out of reach, so the others are looked at again.
      first = -1;
      for (int i = last - max_span + 1; i <= last; ++i) offer_start(i);
    }
    if (first >= 0) gap = std::max(gap, {gap.begin, gap.end, logits[2 * first] + logits[2 * last + 1], first, last});
  }
  return gap;
}

// As `bertqa_spans_apart`. Listing a span cuts its gap in two, and only those are searched again.
inline int spans_apart(const float* logits, const uint8_t* boundaries, const int32_t* scopes, int length, int max_span,
                       const int32_t* taken, int taken_count, int count, int32_t* out) {
  std::vector<int> best_starts(scopes ? *std::max_element(scopes, scopes + 2 * length) + 1 : 1);
  std::priority_queue<Gap> gaps;
  auto add_gap = [&](int begin, int end) {
    Gap gap = searched({begin, end}, logits, boundaries, scopes, length, max_span, best_starts);
    if (gap.first >= 0) gaps.push(gap);
  };
  int begin = 0, listed = 0;
  for (const int32_t* span = taken; span < taken + 2 * taken_count; span += 2)
    add_gap(begin, span[0]), begin = std::max(begin, span[1] + 1);
  add_gap(begin, length);
  for (; listed < count && !gaps.empty(); ++listed) {
    Gap gap = gaps.top();
    gaps.pop();
    out[2 * listed] = gap.first, out[2 * listed + 1] = gap.last;
    add_gap(gap.begin, gap.first), add_gap(gap.last + 1, gap.end);
  }
  return listed;
}

}  // namespace bertqa
