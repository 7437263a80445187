#include "packing.cuh"
#include "rows.cuh"

namespace bertqa {

template <int Chunks>
static __global__ void embed(const int32_t* ids, const int32_t* segment_ids, Packing packing, const half* words,
                             int word_count, const half* positions, const half* segments, int segment_count,
                             const half* gamma, const half* beta, float epsilon, int width, half* out,
                             uint8_t* out_fp8, float2* out_statistics) {
  size_t row = blockIdx.x * kRowsPerBlock + threadIdx.x / 32;
  HalfRow<Chunks> gammas(gamma, width), betas(beta, width);
  // In this order, no later kernel starts before the packing is complete.
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (row >= packing.capacity) return;

  FloatRow<Chunks> sum;  // Spare rows still pass through the GEMMs, so they get finite values.
  if (row < packing.token_count()) {
    Token token = packing.tokens()[row];
    size_t id = uint32_t(ids[token.place]), segment = min(uint32_t(segment_ids[token.place]), segment_count - 1u);
    sum.add(HalfRow<Chunks>(id < word_count ? words + id * width : nullptr, width));
    sum.add(HalfRow<Chunks>(positions + token.position * width, width));
    sum.add(HalfRow<Chunks>(segments + segment * width, width));
  }
  sum.store_normalized(gammas, betas, epsilon, width, out + row * width, out_fp8 ? out_fp8 + row * width : nullptr,
                       out_statistics ? out_statistics + row : nullptr);
}

}  // namespace bertqa

int bertqa_embed(const int32_t* ids, const int32_t* segment_ids, const int32_t* packing, int capacity,
                 const void* words, int word_count, const void* positions, const void* segments, int segment_count,
                 const void* gamma, const void* beta, float epsilon, int width, void* out, void* out_fp8,
                 float* out_statistics, void* stream) {
  using namespace bertqa;
  return with_chunks(width, [&](auto chunks) {
    return launch(embed<chunks()>, ceil_div(capacity, kRowsPerBlock), 32 * kRowsPerBlock, 0, stream, ids, segment_ids,
                  Packing(packing, capacity), words, word_count, positions, segments, segment_count, gamma, beta,
                  epsilon, width, out, out_fp8, out_statistics);
  });
}
