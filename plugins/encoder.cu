// From padded host arrays to host logits: pack the tokens, replay their bucket's graph, unpack.
#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>
#include <utility>

#include "network.cuh"

using namespace bertqa;

namespace {

// Makes a device current, and gives the caller's thread its own back afterwards.
class OnDevice {
 public:
  explicit OnDevice(int device) : device_(device) {
    if (cudaGetDevice(&before_) != cudaSuccess) before_ = device;
    cudaSetDevice(device);
  }
  ~OnDevice() {
    if (before_ != device_) cudaSetDevice(before_);
  }

 private:
  int device_, before_;
};

using Graph = std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)>;
using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

template <typename Value>
struct Pinned {
  Value* data = nullptr;
  int allocate(size_t count) { return check(cudaMallocHost(&data, count * sizeof(Value))); }
  ~Pinned() { cudaFreeHost(data); }
};

// Steps of 64 tokens, and past 1,024 eight steps to each doubling.
int bucket_for(int tokens) {
  int step = 64;
  while (16 * step < tokens) step *= 2;
  return ceil_div(tokens, step) * step;
}

// The number of leading ones, or -1 if anything but zeros follows them.
int length_of(const int32_t* mask, int length) {
  int ones = 0, stray = 0;
  for (int i = 0; i < length; ++i) ones += mask[i] == 1;
  for (int i = ones; i < length; ++i) stray |= mask[i];
  return stray ? -1 : ones;
}

bool all_below(const int32_t* values, size_t count, uint32_t limit) {
  uint32_t beyond = 0;
  for (size_t i = 0; i < count; ++i) beyond |= uint32_t(values[i]) >= limit;
  return !beyond;
}

bool all_finite(const float* values, int count) {
  int others = 0;
  for (int i = 0; i < count; ++i) others |= !(std::abs(values[i]) < INFINITY);
  return !others;
}

}  // namespace

struct bertqa_encoder {
  bertqa_model model;
  Network network;
  cudaStream_t stream = nullptr;
  Pinned<int32_t> inputs, firsts;
  Pinned<float> logits;
  Pinned<uint8_t> edges;
  Pinned<bertqa_span> spans;
  std::map<int, Graph> graphs;
  std::vector<int> lengths;  // Of the current batch's rows, which are padded to `width`.
  size_t width = 0;
  bool started = false;  // Whether bertqa_encoder_start has been called, and its batch not yet finished.
  int missing_bucket = 0;

  ~bertqa_encoder() {
    abandon_batch();
    if (stream) cudaStreamDestroy(stream);
  }

  // Ctrl-C can leave a batch on the GPU, still reading the pinned memory.
  void abandon_batch() {
    if (std::exchange(started, false)) cudaStreamSynchronize(stream);
  }

  Staging start_batch(int bucket) const {
    Staging staging(inputs.data, bucket);
    staging.token_count() = staging.tile_count() = 0;
    return staging;
  }

  static void append(Staging staging, const int32_t* ids, const int32_t* segment_ids, int length) {
    int first = staging.token_count();
    staging.describe(first, staging.tile_count(), first, length, 0, 1);
    std::copy_n(ids, length, staging.ids() + first);
    std::copy_n(segment_ids, length, staging.segment_ids() + first);
    staging.token_count() += length;
    staging.tile_count() += staging.tiles_for(length);
  }

  int record(int bucket, const bertqa_method* methods, int layers, Graph& out) const {
    if (bucket < 64 || bucket % 64 || bucket > model.capacity || layers < 1 || layers > model.layers)
      return fail(BERTQA_BAD_INPUT, "there is no bucket of %d tokens and %d layers", bucket, layers);
    BERTQA_TRY(check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed)));
    overlap_launches = device_attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
    int status = network.enqueue(Staging(inputs.data, bucket), logits.data, methods, layers, stream);
    overlap_launches = false;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaError_t error = cudaStreamEndCapture(stream, &graph);
    if (!status && !error) error = cudaGraphInstantiateWithFlags(&executable, graph, 0);
    if (graph) cudaGraphDestroy(graph);
    out.reset(executable);
    return status ? status : check(error);
  }

  int measure(const int32_t* ids, const int32_t* segment_ids, const int32_t* mask, int batch, int length) {
    abandon_batch();
    width = length;
    if (!all_below(ids, batch * width, model.words) || !all_below(segment_ids, batch * width, std::max(2, model.segments)))
      return fail(BERTQA_BAD_INPUT, "an id is out of range");
    lengths.resize(batch);
    for (int row = 0; row < batch; ++row) {
      lengths[row] = length_of(mask + row * width, length);
      if (lengths[row] < 0 || lengths[row] > model.positions) return fail(BERTQA_BAD_INPUT, "row %d has a bad mask", row);
    }
    return BERTQA_OK;
  }

  int launch_rows(const int32_t* ids, const int32_t* segment_ids, int first, int end, int tokens) {
    if (!tokens) return BERTQA_OK;
    auto graph = graphs.find(bucket_for(tokens));
    if (graph == graphs.end()) return missing_bucket = bucket_for(tokens), BERTQA_NEEDS_BUCKET;
    Staging staging = start_batch(graph->first);
    for (int row = first; row < end; ++row) append(staging, ids + row * width, segment_ids + row * width, lengths[row]);
    return check(cudaGraphLaunch(graph->second.get(), stream));
  }

  int collect_rows(int first, int end, float* padded) const {
    BERTQA_TRY(check(cudaStreamSynchronize(stream)));
    const float* packed = logits.data;
    for (int row = first; row < end; packed += 2 * lengths[row++]) {
      if (!all_finite(packed, 2 * lengths[row])) return fail(BERTQA_NOT_FINITE, "the logits are not finite");
      float* out = padded + 2 * row * width;
      std::fill(std::copy_n(packed, 2 * lengths[row], out), out + 2 * width, 0.0f);
    }
    return BERTQA_OK;
  }
};

int bertqa_encoder_create(const bertqa_model* model, const bertqa_tensor* tensors, int count, bertqa_encoder** out) {
  OnDevice device(model->device);
  auto encoder = std::make_unique<bertqa_encoder>();
  encoder->model = *model;
  int capacity = encoder->model.capacity = bucket_for(std::max(model->capacity, model->positions));
  BERTQA_TRY(encoder->network.load(encoder->model, tensors, count));
  BERTQA_TRY(check(cudaStreamCreateWithFlags(&encoder->stream, cudaStreamNonBlocking)));
  BERTQA_TRY(encoder->inputs.allocate(Staging(nullptr, capacity).total_size()));
  BERTQA_TRY(encoder->firsts.allocate(capacity + 1));
  BERTQA_TRY(encoder->logits.allocate(2 * capacity));
  BERTQA_TRY(encoder->edges.allocate(capacity));
  BERTQA_TRY(encoder->spans.allocate(capacity));
  encoder->lengths.reserve(capacity);
  *out = encoder.release();
  return BERTQA_OK;
}

void bertqa_encoder_destroy(bertqa_encoder* encoder) {
  OnDevice device(encoder->model.device);
  delete encoder;
}

int bertqa_encoder_add_bucket(bertqa_encoder* encoder, int bucket, const bertqa_method* methods) {
  OnDevice device(encoder->model.device);
  Graph graph(nullptr, cudaGraphExecDestroy);
  BERTQA_TRY(encoder->record(bucket, methods, encoder->model.layers, graph));
  encoder->graphs.insert_or_assign(bucket, std::move(graph));
  return BERTQA_OK;
}

int bertqa_encoder_missing_bucket(const bertqa_encoder* encoder) { return encoder->missing_bucket; }

int bertqa_encoder_time(bertqa_encoder* encoder, int bucket, int length, const bertqa_method* methods, int layers,
                        int repeats, float* milliseconds) {
  OnDevice device(encoder->model.device);
  encoder->abandon_batch();
  Graph graph(nullptr, cudaGraphExecDestroy);
  BERTQA_TRY(encoder->record(bucket, methods, layers, graph));
  length = std::clamp(length, 1, encoder->model.positions);
  std::vector<int32_t> ids(length), segment_ids(length);
  Staging staging = encoder->start_batch(bucket);
  while (int room = bucket - staging.token_count()) {
    for (int i = 0; i < length; ++i) ids[i] = (room + i) * 2654435761u % encoder->model.words;
    encoder->append(staging, ids.data(), segment_ids.data(), std::min(length, room));
  }

  std::vector<Event> marks;
  for (int i = 0; i <= std::max(repeats, 1); ++i) {  // The first launch only warms up.
    cudaEvent_t mark;
    BERTQA_TRY(check(cudaEventCreate(&mark)));
    marks.emplace_back(mark, cudaEventDestroy);
    BERTQA_TRY(check(cudaGraphLaunch(graph.get(), encoder->stream)));
    BERTQA_TRY(check(cudaEventRecord(mark, encoder->stream)));
  }
  BERTQA_TRY(check(cudaStreamSynchronize(encoder->stream)));
  std::vector<float> times(marks.size() - 1);
  for (size_t i = 0; i < times.size(); ++i)
    BERTQA_TRY(check(cudaEventElapsedTime(&times[i], marks[i].get(), marks[i + 1].get())));
  std::sort(times.begin(), times.end());
  *milliseconds = times[times.size() / 2];
  return BERTQA_OK;
}

int bertqa_encoder_run(bertqa_encoder* encoder, const int32_t* ids, const int32_t* segment_ids, const int32_t* mask,
                       int batch, int length, float* logits) {
  OnDevice device(encoder->model.device);
  BERTQA_TRY(encoder->measure(ids, segment_ids, mask, batch, length));
  const std::vector<int>& lengths = encoder->lengths;
  for (int first = 0, end = 0; first < batch; first = end) {
    int tokens = 0;
    while (end < batch && tokens + lengths[end] <= encoder->model.capacity) tokens += lengths[end++];
    BERTQA_TRY(encoder->launch_rows(ids, segment_ids, first, end, tokens));
    BERTQA_TRY(encoder->collect_rows(first, end, logits));
  }
  return BERTQA_OK;
}

int bertqa_encoder_start(bertqa_encoder* encoder, const int32_t* ids, const int32_t* segment_ids, const int32_t* mask,
                         int batch, int length) {
  OnDevice device(encoder->model.device);
  BERTQA_TRY(encoder->measure(ids, segment_ids, mask, batch, length));
  int64_t tokens = std::accumulate(encoder->lengths.begin(), encoder->lengths.end(), int64_t(0));
  if (batch < 1 || std::max<int64_t>(batch, tokens) > encoder->model.capacity)
    return fail(BERTQA_UNSUPPORTED, "%d rows are not one batch of up to %d tokens", batch, encoder->model.capacity);
  BERTQA_TRY(encoder->launch_rows(ids, segment_ids, 0, batch, tokens));
  encoder->started = true;
  return BERTQA_OK;
}

int bertqa_encoder_finish(bertqa_encoder* encoder, const uint8_t* edges, int longest, float* logits,
                          bertqa_span* spans) {
  if (!encoder->started) return fail(BERTQA_UNSUPPORTED, "no batch has been started");
  OnDevice device(encoder->model.device);
  int batch = encoder->lengths.size(), widest = 0;
  int32_t* firsts = encoder->firsts.data;
  firsts[0] = 0;
  for (int row = 0; row < batch; ++row) {
    int length = encoder->lengths[row];
    const uint8_t *opens = edges + 2 * row * encoder->width, *closes = opens + encoder->width;
    uint8_t* packed = encoder->edges.data + firsts[row];
    for (int i = 0; i < length; ++i) packed[i] = (opens[i] ? BERTQA_OPENS : 0) | (closes[i] ? BERTQA_CLOSES : 0);
    firsts[row + 1] = firsts[row] + length, widest = std::max(widest, length);
  }
  BERTQA_TRY(bertqa_best_spans(encoder->logits.data, encoder->edges.data, firsts, batch, widest, longest,
                               encoder->spans.data, encoder->stream));
  encoder->started = false;
  BERTQA_TRY(encoder->collect_rows(0, batch, logits));
  std::copy_n(encoder->spans.data, batch, spans);
  return BERTQA_OK;
}
