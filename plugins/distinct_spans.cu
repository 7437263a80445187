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

struct Start {
  double logit = -INFINITY;
  int token = -1;
};

}  // namespace

int bertqa_distinct_spans(const float* logits, const int32_t* table, int length, int max_span, int count, int start, int end,
                          double score, double shift, int document, bertqa_candidate* out) {
  const int32_t *boundaries = table + 2 * length, *start_scopes = table + 4 * length, *end_scopes = table + 5 * length;
  std::vector<double> start_logits(length), end_logits(length);  // Minus infinity where no span may start, or end.
  for (int i = 0; i < length; ++i) {
    start_logits[i] = boundaries[i] ? logits[2 * i] : -INFINITY;
    end_logits[i] = boundaries[length + i] ? logits[2 * i + 1] : -INFINITY;
  }

  std::priority_queue<Run> runs;
  std::vector<Start> highest(1 + *std::max_element(start_scopes, start_scopes + 2 * length));  // So far, by scope.
  auto add_run = [&](int low, int high) {
    Run run{low, high};
    std::fill(highest.begin(), highest.end(), Start{});
    for (int last = low; last < high; ++last) {
      if (Start& own = highest[start_scopes[last]]; start_logits[last] > own.logit) own = {start_logits[last], last};
      Start best = highest[end_scopes[last]];
      if (best.logit + end_logits[last] <= run.sum) continue;
      if (last - best.token >= max_span) {  // It is too far back, so each nearer one is tried.
        best = {};
        for (int first = last - max_span + 1; first <= last; ++first)
          if (start_logits[first] > best.logit && start_scopes[first] == end_scopes[last]) best = {start_logits[first], first};
      }
      if (double sum = best.logit + end_logits[last]; sum > run.sum) run = {low, high, best.token, last, sum};
    }
    if (run.start >= 0) runs.push(run);
  };

  Run taken{0, length, start, end, INFINITY};
  for (int found = 0;; taken = runs.top(), runs.pop()) {
    out[found++] = {std::min(taken.sum + shift, score), document, table[taken.start], table[length + taken.end],
                    logits[2 * taken.start], logits[2 * taken.end + 1]};
    if (found < count) add_run(taken.low, taken.start), add_run(taken.end + 1, taken.high);
    if (found == count || runs.empty()) return found;
  }
}
