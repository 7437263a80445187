// From padded host arrays to host logits: pack the tokens, replay their bucket's graph, unpack.
#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>
#include <utility>

#include "network.cuh"
#include "spans.cuh"

using namespace bertqa;

namespace {

constexpr int kMostTokensSearchedHere = 1024;  // The host finds their spans in less time than a kernel takes to start.
constexpr int kMostPooledRows = 1024;  // In one launch. It bounds the pinned memory for embeddings.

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
  Pinned<float> outputs;
  Pinned<uint8_t> boundaries;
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

  bool pools() const { return model.head != BERTQA_SPAN_HEAD; }
  int most_rows() const { return pools() ? std::min(kMostPooledRows, model.capacity) : model.capacity; }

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

  int record(int bucket, const bertqa_tactic* tactics, int layers, Graph& out) const {
    if (bucket < 64 || bucket % 64 || bucket > model.capacity || layers < 1 || layers > model.layers)
      return fail(BERTQA_BAD_INPUT, "there is no bucket of %d tokens and %d layers", bucket, layers);
    BERTQA_TRY(check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed)));
    int driver = 0;  // A graph can hold a dependent launch from CUDA 12.3 on.
    overlap_launches = kernel_capability() >= 90 && cudaDriverGetVersion(&driver) == cudaSuccess && driver >= 12030;
    int status = network.enqueue(Staging(inputs.data, bucket), outputs.data, tactics, layers, stream);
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

  int launch_rows(const int32_t* ids, const int32_t* segment_ids, int first, int end) {
    firsts.data[0] = 0;
    std::partial_sum(lengths.begin() + first, lengths.begin() + end, firsts.data + 1);
    if (int tokens = firsts.data[end - first]) {
      auto graph = graphs.find(bucket_for(tokens));
      if (graph == graphs.end()) return missing_bucket = bucket_for(tokens), BERTQA_NEEDS_BUCKET;
      Staging staging = start_batch(graph->first);
      for (int row = first; row < end; ++row) append(staging, ids + row * width, segment_ids + row * width, lengths[row]);
      BERTQA_TRY(check(cudaGraphLaunch(graph->second.get(), stream)));
    }
    return pools() ? network.pool(firsts.data, end - first, outputs.data, stream) : BERTQA_OK;
  }

  int collect_rows(int first, int end, float* out) const {
    BERTQA_TRY(check(cudaStreamSynchronize(stream)));
    const float* packed = outputs.data;
    size_t stride = pools() ? model.head_outputs : 2 * width;
    for (int row = first; row < end; ++row) {
      int count = pools() ? model.head_outputs : 2 * lengths[row];
      if (!all_finite(packed, count)) return fail(BERTQA_NOT_FINITE, "the outputs are not finite");
      std::fill(std::copy_n(packed, count, out + row * stride), out + (row + 1) * stride, 0.0f);
      packed += count;
    }
    return BERTQA_OK;
  }

  int enqueue_span_search(const uint8_t* padded, int max_span) {
    int batch = lengths.size();
    for (int row = 0; row < batch; ++row) {
      const uint8_t *may_start = padded + 2 * row * width, *may_end = may_start + width;
      uint8_t* packed = boundaries.data + firsts.data[row];
      for (int i = 0; i < lengths[row]; ++i)
        packed[i] = (may_start[i] ? BERTQA_MAY_START : 0) | (may_end[i] ? BERTQA_MAY_END : 0);
    }
    int widest = *std::max_element(lengths.begin(), lengths.end());
    return bertqa_best_spans(outputs.data, boundaries.data, firsts.data, batch, widest, max_span, spans.data, stream);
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
  BERTQA_TRY(encoder->outputs.allocate(encoder->most_rows() * model->head_outputs));
  BERTQA_TRY(encoder->boundaries.allocate(capacity));
  BERTQA_TRY(encoder->spans.allocate(capacity));
  encoder->lengths.reserve(capacity);
  *out = encoder.release();
  return BERTQA_OK;
}

void bertqa_encoder_destroy(bertqa_encoder* encoder) {
  OnDevice device(encoder->model.device);
  delete encoder;
}

int bertqa_encoder_add_bucket(bertqa_encoder* encoder, int bucket, const bertqa_tactic* tactics) {
  OnDevice device(encoder->model.device);
  Graph graph(nullptr, cudaGraphExecDestroy);
  BERTQA_TRY(encoder->record(bucket, tactics, encoder->model.layers, graph));
  encoder->graphs.insert_or_assign(bucket, std::move(graph));
  return BERTQA_OK;
}

int bertqa_encoder_missing_bucket(const bertqa_encoder* encoder) { return encoder->missing_bucket; }

int bertqa_encoder_time(bertqa_encoder* encoder, int bucket, int length, const bertqa_tactic* tactics, int layers,
                        int repeats, float* milliseconds) {
  OnDevice device(encoder->model.device);
  encoder->abandon_batch();
  Graph graph(nullptr, cudaGraphExecDestroy);
  BERTQA_TRY(encoder->record(bucket, tactics, layers, graph));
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
                       int batch, int length, float* out) {
  OnDevice device(encoder->model.device);
  BERTQA_TRY(encoder->measure(ids, segment_ids, mask, batch, length));
  const std::vector<int>& lengths = encoder->lengths;
  for (int first = 0, end = 0; first < batch; first = end) {
    int tokens = 0, last = std::min(batch, first + encoder->most_rows());
    while (end < last && tokens + lengths[end] <= encoder->model.capacity) tokens += lengths[end++];
    BERTQA_TRY(encoder->launch_rows(ids, segment_ids, first, end));
    BERTQA_TRY(encoder->collect_rows(first, end, out));
  }
  return BERTQA_OK;
}

int bertqa_encoder_start(bertqa_encoder* encoder, const int32_t* ids, const int32_t* segment_ids, const int32_t* mask,
                         int batch, int length) {
  OnDevice device(encoder->model.device);
  BERTQA_TRY(encoder->measure(ids, segment_ids, mask, batch, length));
  int64_t tokens = std::accumulate(encoder->lengths.begin(), encoder->lengths.end(), int64_t(0));
  if (batch < 1 || batch > encoder->most_rows() || tokens > encoder->model.capacity)
    return fail(BERTQA_UNSUPPORTED, "%d rows are not one batch of up to %d tokens", batch, encoder->model.capacity);
  BERTQA_TRY(encoder->launch_rows(ids, segment_ids, 0, batch));
  encoder->started = true;
  return BERTQA_OK;
}

int bertqa_encoder_finish(bertqa_encoder* encoder, const uint8_t* boundaries, int max_span, float* out,
                          bertqa_span* spans) {
  if (!encoder->started) return fail(BERTQA_UNSUPPORTED, "no batch has been started");
  if (boundaries && encoder->pools()) return fail(BERTQA_UNSUPPORTED, "a pooled head has no spans");
  if (boundaries && max_span < 1) return fail(BERTQA_BAD_INPUT, "no span has %d tokens", max_span);
  OnDevice device(encoder->model.device);
  int batch = encoder->lengths.size();
  bool on_device = boundaries && encoder->firsts.data[batch] > kMostTokensSearchedHere;
  if (on_device) BERTQA_TRY(encoder->enqueue_span_search(boundaries, max_span));
  encoder->started = false;
  BERTQA_TRY(encoder->collect_rows(0, batch, out));
  if (on_device) std::copy_n(encoder->spans.data, batch, spans);
  for (size_t row = 0, width = encoder->width; boundaries && !on_device && row < size_t(batch); ++row) {
    const uint8_t* may_start = boundaries + 2 * row * width;
    spans[row] = best_span_on_host(out + 2 * row * width, may_start, may_start + width, encoder->lengths[row], max_span);
  }
  return BERTQA_OK;
}
