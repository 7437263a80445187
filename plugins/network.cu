#include <algorithm>
#include <map>
#include <string>

#include "network.cuh"
#include "rows.cuh"

namespace bertqa {

constexpr int64_t kWorkspaceBytes = 32 << 20;
constexpr int kMostPartialRows = 4 * 2048;

// A kernel instead of a copy node: the copy engine takes longer to start than a small batch takes to cross.
static __global__ void stage(const int4* from, int4* to, int count) {
  let_next_kernel_start();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  wait_for_previous_kernel();
  if (i < count) to[i] = from[i];
}

Network::~Network() { cudaFree(memory_); }

int Network::load(const bertqa_model& model, const bertqa_tensor* tensors, int count) {
  model_ = model;
  bool fp8 = model.gemm_type == BERTQA_FP8;

  int64_t rows = model.capacity, hidden = std::max(model.hidden, model.embedding_width);
  std::vector<std::pair<void**, int64_t>> blocks = {
      {&staged_, 4 * int64_t(Staging(nullptr, model.capacity).total_size())},
      {&hidden_, 2 * rows * hidden},
      {&hidden_fp8_, fp8 * rows * hidden},
      {&wide_, 2 * rows * std::max(3 * model.hidden, model.intermediate)},
      {&context_, 2 * rows * hidden},
      {&pre_norm_, std::max<int64_t>(2 * rows, 4 * kMostPartialRows) * hidden},
      {&statistics_[0], 8 * kMostParts * rows},
      {&statistics_[1], 8 * kMostParts * rows},
      {&workspace_, kWorkspaceBytes}};
  std::vector<void*> uploaded(count);
  for (int i = 0; i < count; ++i) blocks.push_back({&uploaded[i], tensors[i].bytes});
  auto aligned = [](int64_t bytes) { return (bytes + 1023) / 1024 * 1024; };
  int64_t total = 0, used = 0;
  for (auto [_, bytes] : blocks) total += aligned(bytes);
  BERTQA_TRY(check(cudaMalloc(&memory_, total)));
  BERTQA_TRY(check(cudaMemset(memory_, 0, total)));
  for (auto [pointer, bytes] : blocks) *pointer = bytes ? memory_ + used : nullptr, used += aligned(bytes);
  for (int i = 0; i < count; ++i)
    BERTQA_TRY(check(cudaMemcpy(uploaded[i], tensors[i].data, tensors[i].bytes, cudaMemcpyHostToDevice)));

  BERTQA_TRY(bind(tensors, uploaded));

  // cuBLASLt sets itself up on first use, which must not happen while a graph is being recorded.
  bertqa_gemm first = {hidden_, context_, nullptr, nullptr, pre_norm_, 16, 16, 16, BERTQA_FP16, BERTQA_FP16, BERTQA_IDENTITY, 1};
  BERTQA_TRY(bertqa_cublas_gemm(&first, 0, workspace_, kWorkspaceBytes, nullptr));
  return check(cudaStreamSynchronize(nullptr));
}

// Finds each weight by its name, and checks its size.
int Network::bind(const bertqa_tensor* tensors, const std::vector<void*>& uploaded) {
  std::map<std::string, int> numbers;
  for (size_t i = 0; i < uploaded.size(); ++i) numbers[tensors[i].name] = i;
  std::string fault;
  auto find = [&](const std::string& name, int64_t bytes) {
    auto found = numbers.find(name);
    if (found != numbers.end() && tensors[found->second].bytes == bytes) return found->second;
    fault = name;
    return 0;
  };
  auto halves = [&](const std::string& name, int64_t count) { return uploaded[find(name, 2 * count)]; };
  auto norm = [&](const std::string& name, int width) {
    return Norm{halves(name + ".weight", width), halves(name + ".bias", width)};
  };
  auto dense = [&](const std::string& name, int outputs, int inputs, int type) {
    int64_t bytes = int64_t(outputs) * inputs * (type == BERTQA_FP8 ? 1 : 2);
    int weight = find(name + ".weight", bytes);
    return Dense{uploaded[weight], halves(name + ".bias", outputs), bytes, outputs, inputs, tensors[weight].scale};
  };

  const bertqa_model& m = model_;
  int64_t narrow = m.embedding_width;
  int width = m.hidden, wide = m.intermediate, type = m.gemm_type;
  words_ = halves("words", m.words * narrow);
  positions_ = halves("positions", m.positions * narrow);
  segments_ = halves("segments", m.segments * narrow);
  embedding_norm_ = norm("embedding_norm", narrow);
  if (narrow != width) projection_ = dense("projection", width, narrow, BERTQA_FP16);
  for (int i = 0; i < m.layers; ++i) {
    std::string layer = "layers." + std::to_string(i) + ".";
    layers_.push_back({dense(layer + "qkv", 3 * width, width, i || narrow == width ? type : BERTQA_FP16),
                       dense(layer + "attention_out", width, width, type), norm(layer + "attention_norm", width),
                       dense(layer + "up", wide, width, type), dense(layer + "down", width, wide, type),
                       norm(layer + "output_norm", width)});
  }
  bool classifies = numbers.count("head.hidden.weight");
  if (classifies) head_hidden_ = dense("head.hidden", width, width, BERTQA_FP16);
  if (classifies || m.head == BERTQA_SPAN_HEAD) head_ = dense("head.out", m.head_outputs, width, BERTQA_FP16);
  return fault.empty() ? BERTQA_OK : fail(BERTQA_BAD_INPUT, "%s is missing or has the wrong size", fault.c_str());
}

int Network::pool(const int32_t* firsts, int batch, float* out, cudaStream_t stream) const {
  bertqa_pooling pooling = {head_hidden_.weight, head_hidden_.bias, head_.weight, head_.bias,
                            model_.head == BERTQA_MEAN_HEAD, model_.head_activation, model_.head_outputs};
  return bertqa_pool(hidden_, firsts, batch, model_.hidden, &pooling, out, stream);
}

int Network::enqueue(Staging staging, float* logits, const bertqa_tactic* tactics, int layers, cudaStream_t stream) const {
  const bertqa_model& m = model_;
  int rows = staging.capacity, type = m.gemm_type, pieces = staging.total_size() / 4;
  Staging staged(static_cast<int32_t*>(staged_), rows);
  BERTQA_TRY(launch(stage, ceil_div(pieces, 128), 128, 0, stream, staging.data, staged_, pieces));

  bool projects = projection_.weight;
  Hidden hidden = {{static_cast<float*>(statistics_[0]), projects ? 0 : 1}, false};  // A projection leaves no statistics.
  BERTQA_TRY(bertqa_embed(staged.ids(), staged.segment_ids(), staged.data, rows, words_, m.words, positions_, segments_,
                          m.segments, embedding_norm_.gamma, embedding_norm_.beta, m.epsilon, m.embedding_width,
                          projects ? context_ : hidden_, projects ? nullptr : hidden_fp8_, hidden.statistics.data, stream));
  auto gemm = [&](const void* x, int in_type, const Dense& d, int activation, void* out, int out_type) {
    return bertqa_gemm{x,        d.weight, d.bias,   nullptr,    out,     rows, d.outputs,
                       d.inputs, in_type,  out_type, activation, d.scale, hidden.if_deferred()};
  };
  if (projects)
    BERTQA_TRY(run_gemm(gemm(context_, BERTQA_FP16, projection_, BERTQA_IDENTITY, hidden_, BERTQA_FP16), {}, {}, stream));

  const void* x = type == BERTQA_FP8 ? hidden_fp8_ : hidden_;
  for (int i = 0; i < layers; ++i) {
    const Layer& layer = layers_[i];
    const Dense& following = layers_[(i + 1) % layers].qkv;
    bool has_fp8_input = type == BERTQA_FP8 && (i || !projects);  // No kernel quantizes the projection's output.
    bertqa_gemm qkv = gemm(has_fp8_input ? x : hidden_, has_fp8_input ? type : BERTQA_FP16, layer.qkv,
                                 BERTQA_IDENTITY, wide_, BERTQA_FP16);
    BERTQA_TRY(run_gemm(qkv, qkv.in_type == type ? tactics[0] : bertqa_tactic{}, layer.attention_out, stream));
    BERTQA_TRY(bertqa_attention(wide_, staged.data, rows, m.heads, m.hidden / m.heads, context_, type, stream));
    BERTQA_TRY(run_gemm_and_norm(context_, rows, layer.attention_out, layer.attention_norm, tactics[1], layer.up, hidden, stream));
    BERTQA_TRY(run_gemm(gemm(x, type, layer.up, m.activation, wide_, type), tactics[2], layer.down, stream));
    BERTQA_TRY(run_gemm_and_norm(wide_, rows, layer.down, layer.output_norm, tactics[3], following, hidden, stream));
  }
  if (m.head != BERTQA_SPAN_HEAD) return BERTQA_OK;
  auto [statistics, parts] = hidden.if_deferred();
  return bertqa_logits(hidden_, statistics, parts, staged.data, rows, m.hidden, head_.weight, head_.bias, logits, false, stream);
}

int Network::run_gemm(bertqa_gemm gemm, const bertqa_tactic& tactic, const Dense& next, cudaStream_t stream) const {
  switch (tactic.kernel) {
    case BERTQA_TILED:
      return bertqa_tiled_gemm(&gemm, tactic.tile_rows, tactic.tile_outputs, std::max(tactic.splits, 1),
                                  tactic.stages, next.weight, next.bytes, stream);
    case BERTQA_RESIDENT:
      return bertqa_resident_gemm(&gemm, tactic.tile_outputs, stream);
    case BERTQA_PAIRED:
      return bertqa_paired_gemm(&gemm, stream);
    default:
      return bertqa_cublas_gemm(&gemm, tactic.rank, workspace_, kWorkspaceBytes, stream);
  }
}

int Network::run_gemm_and_norm(const void* x, int rows, const Dense& dense, const Norm& norm, const bertqa_tactic& tactic,
                               const Dense& next, Hidden& hidden, cudaStream_t stream) const {
  if (tactic.splits * rows > kMostPartialRows) return fail(BERTQA_UNSUPPORTED, "too many rows for partial sums");
  float* written = static_cast<float*>(statistics_[hidden.statistics.data == statistics_[0]]);
  bertqa_gemm gemm = {x, dense.weight, nullptr, nullptr, pre_norm_, rows, dense.outputs, dense.inputs, model_.gemm_type,
                      tactic.splits ? BERTQA_FP32 : BERTQA_FP16, BERTQA_IDENTITY, dense.scale};
  // Pooling reads normalized rows.
  bool is_pooled = model_.head != BERTQA_SPAN_HEAD && &norm == &layers_.back().output_norm;
  if (tactic.adds_residual && tactic.kernel != BERTQA_CUBLAS && hidden.statistics.parts && !is_pooled) {
    gemm.bias = dense.bias, gemm.residual = gemm.out = hidden_, gemm.statistics = hidden.statistics;
    gemm.out_type = BERTQA_FP16, gemm.gamma = norm.gamma, gemm.epsilon = model_.epsilon, gemm.out_fp8 = hidden_fp8_;
    gemm.out_statistics = {written, dense.outputs / std::max(tactic.tile_outputs, 1)};
    hidden = {gemm.out_statistics, true};
    return run_gemm(gemm, tactic, next, stream);
  }
  // Whether the GEMM adds the bias and residual, or the norm does.
  bool early = tactic.adds_residual && tactic.kernel == BERTQA_CUBLAS && !hidden.is_deferred;
  if (early) gemm.bias = dense.bias, gemm.residual = hidden_;
  BERTQA_TRY(run_gemm(gemm, tactic, next, stream));
  bertqa_statistics read = hidden.if_deferred();
  hidden = {{written, 1}, false};
  return bertqa_residual_layer_norm(pre_norm_, tactic.splits, early ? nullptr : dense.bias, early ? nullptr : hidden_,
                                    read.data, read.parts, norm.gamma, norm.beta, model_.epsilon, rows, dense.outputs,
                                    hidden_, hidden_fp8_, written, stream);
}

}  // namespace bertqa
