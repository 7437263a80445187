/* BERT's operations as CUDA kernels, for compute capability 7.5 and up.
 *
 * Launchers take raw device pointers and a cudaStream_t, enqueue their work, and return a status. Matrices are
 * row-major and 16-byte aligned. Storage is FP16, and sums and statistics are FP32, unless said otherwise.
 * Tokens are packed: the rows of a batch lie end to end, without padding. */
#ifndef BERTQA_PLUGINS_H
#define BERTQA_PLUGINS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum {
  BERTQA_OK,
  BERTQA_UNSUPPORTED,
  BERTQA_FAILED,
  BERTQA_OUT_OF_MEMORY,
  BERTQA_BAD_INPUT,
  BERTQA_NOT_FINITE,
  BERTQA_NEEDS_BUCKET
};
enum { BERTQA_FP16, BERTQA_FP8, BERTQA_FP32 };
enum { BERTQA_IDENTITY, BERTQA_GELU, BERTQA_RELU, BERTQA_TANH /* Only in a classifier. */ };

/* Why this thread's last call did not return BERTQA_OK. */
const char* bertqa_last_error(void);
int bertqa_cublas_version(void);

/* Describes where the real tokens of a (batch, length) mask lie. `packing` holds 4 + 4 * capacity integers, and
 * here the capacity is batch * length. */
int bertqa_pack(const int32_t* mask, int batch, int length, int32_t* packing, void* stream);

/* A LayerNorm can be deferred, so that it needs no kernel of its own. The GEMM before it stores its rows without
 * dividing them by their standard deviation, and whoever reads them divides. For that, each tile of the GEMM leaves a
 * pair of floats a row, at data[2 * (part * rows + row)]. Over the parts, the first ones add up to the square of the
 * divisor, and the second ones to the stored row's mean. Rows that are normalized already have one part, which is 1. */
typedef struct {
  float* data;
  int parts; /* 0 if there are none. */
} bertqa_statistics;

/* Word + position + segment embeddings and LayerNorm, from padded ids to packed rows. `out_fp8` and `out_statistics`
 * may be null. */
int bertqa_embed(const int32_t* ids, const int32_t* segment_ids, const int32_t* packing, int capacity,
                 const void* words, int word_count, const void* positions, const void* segments, int segment_count,
                 const void* gamma, const void* beta, float epsilon, int width, void* out, void* out_fp8,
                 float* out_statistics, void* stream);

/* out = LayerNorm(x + bias + residual). x is FP16 if `splits` is 0, or else that many FP32 matrices to be summed.
 * `statistics` and `parts` are the residual's. All but x, `gamma` and `out` may be null, and `out` may be `residual`. */
int bertqa_residual_layer_norm(const void* x, int splits, const void* bias, const void* residual, const float* statistics,
                               int parts, const void* gamma, const void* beta, float epsilon, int rows, int width,
                               void* out, void* out_fp8, float* out_statistics, void* stream);

/* Attention within each packed sequence. A row of `qkv` is (3, heads, head_size), with head_size 32 or 64. */
int bertqa_attention(const void* qkv, const int32_t* packing, int capacity, int heads, int head_size, void* out,
                     int out_type, void* stream);

/* out = activation(scale * x * weight^T + bias + residual). `bias` and `residual` may be null. GELU is the tanh form. */
typedef struct {
  const void *x, *weight, *bias, *residual;
  void* out;
  int rows, outputs, inputs, in_type, out_type, activation;
  float scale;
  bertqa_statistics statistics; /* Of x, if its norm was deferred. With `gamma`, of the residual. */
  /* With `gamma`, the tiled and paired GEMMs give a deferred LayerNorm of the above, without beta. The outputs of
   * `weight` and `bias` must then have a mean of zero. `out` may be `residual`. FP8 input needs `out_fp8`. */
  const void* gamma;
  void* out_fp8;
  bertqa_statistics out_statistics; /* One part for each tile's outputs. */
  float epsilon;
} bertqa_gemm;

/* With the cuBLASLt algorithm of this rank among its suggestions. */
int bertqa_cublas_gemm(const bertqa_gemm* gemm, int rank, void* workspace, int64_t workspace_bytes,
                          void* stream);

/* With our own kernel for few rows, on Hopper only. FP32 output is `splits` partial sums, without bias.
 * A GEMM that defers a norm may have up to four `splits` too, which a cluster adds up.
 * `stages` is the pipeline's depth, or 0 for the deepest. It has L2 fetch `next`, the weights needed after these. */
int bertqa_tiled_gemm(const bertqa_gemm* gemm, int tile_rows, int tile_outputs, int splits, int stages,
                         const void* next, int64_t next_bytes, void* stream);

/* With our own kernel for many rows of FP8, on Hopper only. `tile_outputs`, 128 or 192, rows of the weight must fit in
 * shared memory. The sums, before `scale`, must fit FP16. */
int bertqa_resident_gemm(const bertqa_gemm* gemm, int tile_outputs, void* stream);

/* With our own kernel for many rows, on Hopper only. `outputs` must be a multiple of 192. */
int bertqa_paired_gemm(const bertqa_gemm* gemm, void* stream);

/* Start and end logits, FP32, each written at its token's padded place. With `clear`, the rest become zero.
 * `statistics` and `parts` are those of x, if its norm was deferred. */
int bertqa_logits(const void* x, const float* statistics, int parts, const int32_t* packing, int capacity, int width,
                  const void* weight, const void* bias, float* out, int clear, void* stream);

/* One vector for each of `batch` packed sequences, in FP32: the mean of its rows, or its first row. `firsts` has each
 * sequence's first token, and then their count. A classifier then applies `hidden_weight` (width x width) with its
 * activation, and `out_weight` (outputs x width). Without them, `outputs` is the width. */
typedef struct {
  const void *hidden_weight, *hidden_bias, *out_weight, *out_bias;
  int mean, activation, outputs;
} bertqa_pooling;

int bertqa_pool(const void* x, const int32_t* firsts, int batch, int width, const bertqa_pooling* pooling, float* out,
                void* stream);

/* A sequence's first and last token with the highest sum of logits, or -1 if it allows no span, and the span's
 * probability among the tokens that may start and end one. The earliest wins a tie. */
typedef struct {
  int32_t start, end;
  float probability;
} bertqa_span;
enum { BERTQA_MAY_START = 1, BERTQA_MAY_END = 2 };

/* The best span of up to `max_span` tokens in each of `batch` sequences of up to `length`. `logits` and `boundaries` are
 * packed, and `boundaries` holds the flags above. `firsts` has each sequence's first token, and then their count. */
int bertqa_best_spans(const float* logits, const uint8_t* boundaries, const int32_t* firsts, int batch, int length,
                      int max_span, bertqa_span* out, void* stream);

/* On the host: up to `count` spans of one sequence, each the best that overlaps no earlier one and none of `taken`.
 * It returns how many it wrote. `out` and `taken` hold pairs of a first and a last token, and `taken` is sorted.
 * `boundaries` and `scopes` are (2, length), for starts and for ends. A span's two ends have the same scope, if any. */
int bertqa_spans_apart(const float* logits, const uint8_t* boundaries, const int32_t* scopes, int length, int max_span,
                       const int32_t* taken, int taken_count, int count, int32_t* out);

/* The whole network, from host arrays to host logits, as one CUDA graph for each bucket of token counts.
 * Calls on one encoder must not overlap. */
typedef struct bertqa_encoder bertqa_encoder;

enum { BERTQA_SPAN_HEAD, BERTQA_FIRST_TOKEN_HEAD, BERTQA_MEAN_HEAD };

typedef struct {
  int device, capacity, layers, hidden, heads, intermediate, embedding_width;
  int words, positions, segments, activation, gemm_type;
  int head, head_activation, head_outputs; /* The last two are for a pooled head. */
  float epsilon;
} bertqa_model;

typedef struct {
  const char* name;
  const void* data; /* On the host. */
  int64_t bytes;
  float scale;
} bertqa_tensor;

/* How to run one of a layer's four GEMMs: with which kernel, and with which of its arguments. One of our own kernels
 * that `adds_residual` defers the norm too, and then the next GEMM must be one of ours. */
enum { BERTQA_CUBLAS, BERTQA_TILED, BERTQA_RESIDENT, BERTQA_PAIRED };
typedef struct {
  int kernel, rank, adds_residual, tile_rows, tile_outputs, splits, stages;
} bertqa_tactic;

/* `tensors` are named words, positions and segments, and NAME.weight with NAME.bias for these:
 * embedding_norm; projection, if the embeddings are narrower than the layers;
 * layers.N.qkv, .attention_out, .attention_norm, .up, .down and .output_norm;
 * head.out for a span head, and head.hidden with head.out for a classifier.
 * They must be as bertqa/gpu/folding.py leaves them, so that the layers' norms can be deferred. */
int bertqa_encoder_create(const bertqa_model* model, const bertqa_tensor* tensors, int count, bertqa_encoder** out);
void bertqa_encoder_destroy(bertqa_encoder* encoder);

/* Device milliseconds for the first `layers` layers, on `bucket` made-up tokens in rows of `length`. */
int bertqa_encoder_time(bertqa_encoder* encoder, int bucket, int length, const bertqa_tactic* tactics, int layers,
                        int repeats, float* milliseconds);
int bertqa_encoder_add_bucket(bertqa_encoder* encoder, int bucket, const bertqa_tactic* tactics);

/* `out` is (batch, length, 2) for a span head, and (batch, head_outputs) for a pooled one.
 * After BERTQA_NEEDS_BUCKET, add the bucket that bertqa_encoder_missing_bucket names and call again. */
int bertqa_encoder_run(bertqa_encoder* encoder, const int32_t* ids, const int32_t* segment_ids, const int32_t* mask,
                       int batch, int length, float* out);
int bertqa_encoder_missing_bucket(const bertqa_encoder* encoder);

/* The same in two steps, so that the host can work meanwhile. A batch past the capacity gives BERTQA_UNSUPPORTED.
 * A start may be left unfinished. With `boundaries`, a span head also fills `spans`. Those are (batch, 2, length):
 * whether a span may start at each token, and whether it may end there. */
int bertqa_encoder_start(bertqa_encoder* encoder, const int32_t* ids, const int32_t* segment_ids, const int32_t* mask,
                         int batch, int length);
int bertqa_encoder_finish(bertqa_encoder* encoder, const uint8_t* boundaries, int max_span, float* out,
                          bertqa_span* spans);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
