// A window's runners-up, on the host. bertqa/decode/nbest.py finds the same, but for exact ties, far more slowly.
#include <algorithm>
#include <cmath>
#include <queue>
#include <vector>

#include "bertqa_plugins.h"

namespace {

// A run of free tokens, and its best span.
struct Run {
  int low, high, start = -1, end = -1;
  double sum = -INFINITY;

  bool operator<(const Run& other) const { return sum < other.sum || (sum == other.sum && start > other.start); }
};

}  // namespace

int bertqa_distinct_spans(const float* logits, const uint8_t* boundaries, const int32_t* scopes, int length, int max_span,
                          int count, int32_t* spans) {
  const int32_t *start_scopes = scopes, *end_scopes = scopes + length;
  std::vector<double> start_logits(length), end_logits(length);  // Minus infinity where no span may start, or end.
  for (int i = 0; i < length; ++i) {
    start_logits[i] = boundaries[i] ? logits[2 * i] : -INFINITY;
    end_logits[i] = boundaries[length + i] ? logits[2 * i + 1] : -INFINITY;
  }

  std::priority_queue<Run> runs;
  std::vector<double> highest(1 + *std::max_element(scopes, scopes + 2 * length));  // Start logits so far, by scope.
  auto add_run = [&](int low, int high) {
    Run run{low, high};
    std::fill(highest.begin(), highest.end(), -INFINITY);
    for (int end = low; end < high; ++end) {
      highest[start_scopes[end]] = std::max(highest[start_scopes[end]], start_logits[end]);
      if (highest[end_scopes[end]] + end_logits[end] <= run.sum) continue;  // No start at all would make it the best.
      for (int start = std::max(low, end - max_span + 1); start <= end; ++start)
        if (double sum = start_logits[start] + end_logits[end]; sum > run.sum && start_scopes[start] == end_scopes[end])
          run = {low, high, start, end, sum};
    }
    if (run.start >= 0) runs.push(run);
  };

  Run taken{0, length, spans[0], spans[1]};
  for (int found = 1; found < count; ++found) {
    add_run(taken.low, taken.start), add_run(taken.end + 1, taken.high);
    if (runs.empty()) return found;
    taken = runs.top(), runs.pop();
    spans[2 * found] = taken.start, spans[2 * found + 1] = taken.end;
  }
  return count;
}
