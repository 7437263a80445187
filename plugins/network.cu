#include <algorithm>

#include "network.cuh"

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
  bool projects = model.embedding_width != model.hidden, fp8 = model.product_type == BERTQA_FP8;
  if (count != 7 + 2 * projects + 12 * model.layers) return fail(BERTQA_BAD_INPUT, "%d tensors do not fit the model", count);

  int64_t rows = model.capacity, hidden = std::max(model.hidden, model.embedding_width);
  std::vector<std::pair<void**, int64_t>> blocks = {
      {&staged_, 4 * int64_t(Staging(nullptr, model.capacity).total_size())},
      {&hidden_, 2 * rows * hidden},
      {&hidden_fp8_, fp8 * rows * hidden},
      {&wide_, 2 * rows * std::max(3 * model.hidden, model.intermediate)},
      {&context_, 2 * rows * hidden},
      {&sums_, std::max<int64_t>(2 * rows, 4 * kMostPartialRows) * hidden},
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

  int next = 3;
  auto norm = [&] { return next += 2, Norm{uploaded[next - 2], uploaded[next - 1]}; };
  auto dense = [&](int outputs, int inputs) {
    const bertqa_tensor& weight = tensors[next];
    return next += 2, Dense{uploaded[next - 2], uploaded[next - 1], weight.bytes, outputs, inputs, weight.scale};
  };
  words_ = uploaded[0], positions_ = uploaded[1], segments_ = uploaded[2];
  embedding_norm_ = norm();
  int width = model.hidden, wide = model.intermediate;
  if (projects) projection_ = dense(width, model.embedding_width);
  for (int i = 0; i < model.layers; ++i)
    layers_.push_back({dense(3 * width, width), dense(width, width), norm(), dense(wide, width), dense(width, wide), norm()});
  head_ = dense(2, width);

  // cuBLASLt sets itself up on first use, which must not happen while a graph is being recorded.
  bertqa_product first = {hidden_, context_, nullptr, nullptr, sums_, 16, 16, 16, BERTQA_FP16, BERTQA_FP16, BERTQA_IDENTITY, 1};
  BERTQA_TRY(bertqa_cublas_product(&first, 0, workspace_, kWorkspaceBytes, nullptr));
  return check(cudaStreamSynchronize(nullptr));
}

int Network::enqueue(Staging staging, float* logits, const bertqa_method* methods, int layers, cudaStream_t stream) const {
  const bertqa_model& m = model_;
  int rows = staging.capacity, type = m.product_type, pieces = staging.total_size() / 4;
  Staging staged(static_cast<int32_t*>(staged_), rows);
  BERTQA_TRY(launch(stage, ceil_div(pieces, 128), 128, 0, stream, staging.data, staged_, pieces));

  bool projects = projection_.weight;
  BERTQA_TRY(bertqa_embed(staged.ids(), staged.segment_ids(), staged.data, rows, words_, m.words, positions_, segments_,
                          m.segments, embedding_norm_.gain, embedding_norm_.shift, m.epsilon, m.embedding_width,
                          projects ? context_ : hidden_, projects ? nullptr : hidden_fp8_, stream));
  auto product = [&](const void* x, int in_type, const Dense& d, int activation, void* out, int out_type) {
    return bertqa_product{x, d.weight, d.bias, nullptr, out, rows, d.outputs, d.inputs, in_type, out_type, activation, d.scale};
  };
  if (projects)
    BERTQA_TRY(multiply(product(context_, BERTQA_FP16, projection_, BERTQA_IDENTITY, hidden_, BERTQA_FP16), {}, {}, stream));

  const void* x = type == BERTQA_FP8 ? hidden_fp8_ : hidden_;
  for (int i = 0; i < layers; ++i) {
    const Layer& layer = layers_[i];
    const Dense& following = layers_[(i + 1) % layers].qkv;
    bool has_fp8_input = type == BERTQA_FP8 && (i || !projects);  // No kernel quantizes the projection's output.
    bertqa_product qkv = product(has_fp8_input ? x : hidden_, has_fp8_input ? type : BERTQA_FP16, layer.qkv,
                                 BERTQA_IDENTITY, wide_, BERTQA_FP16);
    BERTQA_TRY(multiply(qkv, qkv.in_type == type ? methods[0] : bertqa_method{}, layer.attention_out, stream));
    BERTQA_TRY(bertqa_attention(wide_, staged.data, rows, m.heads, m.hidden / m.heads, context_, type, stream));
    BERTQA_TRY(multiply_and_normalize(context_, rows, layer.attention_out, layer.attention_norm, methods[1], layer.up, stream));
    BERTQA_TRY(multiply(product(x, type, layer.up, m.activation, wide_, type), methods[2], layer.down, stream));
    BERTQA_TRY(multiply_and_normalize(wide_, rows, layer.down, layer.output_norm, methods[3], following, stream));
  }
  return bertqa_logits(hidden_, staged.data, rows, m.hidden, head_.weight, head_.bias, logits, false, stream);
}

int Network::multiply(bertqa_product product, const bertqa_method& method, const Dense& next, cudaStream_t stream) const {
  switch (method.launcher) {
    case BERTQA_TILED:
      return bertqa_tiled_product(&product, method.tile_rows, method.tile_outputs, std::max(method.parts, 1),
                                  method.stages, next.weight, next.bytes, stream);
    case BERTQA_RESIDENT:
      return bertqa_resident_product(&product, method.tile_outputs, stream);
    case BERTQA_PAIRED:
      return bertqa_paired_product(&product, stream);
    default:
      return bertqa_cublas_product(&product, method.rank, workspace_, kWorkspaceBytes, stream);
  }
}

int Network::multiply_and_normalize(const void* x, int rows, const Dense& dense, const Norm& norm,
                                    const bertqa_method& method, const Dense& next, cudaStream_t stream) const {
  if (method.parts * rows > kMostPartialRows) return fail(BERTQA_UNSUPPORTED, "too many rows for partial sums");
  bool early = method.adds_skip;  // Whether the product adds the bias and skip, or the norm does.
  BERTQA_TRY(multiply({x, dense.weight, early ? dense.bias : nullptr, early ? hidden_ : nullptr, sums_, rows,
                       dense.outputs, dense.inputs, model_.product_type, method.parts ? BERTQA_FP32 : BERTQA_FP16,
                       BERTQA_IDENTITY, dense.scale},
                      method, next, stream));
  return bertqa_skip_layer_norm(sums_, method.parts, early ? nullptr : dense.bias, early ? nullptr : hidden_, norm.gain,
                                norm.shift, model_.epsilon, rows, dense.outputs, hidden_, hidden_fp8_, stream);
}

}  // namespace bertqa
