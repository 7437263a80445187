#include "rows.cuh"

namespace bertqa {

// Parts is a compile-time constant so that all of a row's loads are in flight together.
template <int Chunks, int Parts>
static __global__ void skip_layer_norm(const void* x, const half* bias, const half* skip, const half* gain,
                                       const half* shift, float epsilon, int rows, int width, half* out,
                                       uint8_t* out_fp8) {
  let_next_kernel_start();  // Early, so that the next product can fetch its weights meanwhile.
  size_t row = blockIdx.x * kRowsPerBlock + threadIdx.x / 32, at = row * width;
  HalfRow<Chunks> biases(bias, width), gains(gain, width), shifts(shift, width);
  wait_for_previous_kernel();
  if (row >= rows) return;

  FloatRow<Chunks> sum;
  HalfRow<Chunks> skipped(skip ? skip + at : nullptr, width);
  if constexpr (Parts == 0) sum.add(HalfRow<Chunks>(static_cast<const half*>(x) + at, width));
#pragma unroll
  for (int part = 0; part < Parts; ++part) sum.add(static_cast<const float*>(x) + size_t(part) * rows * width + at, width);
  sum.add(skipped);
  sum.add(biases);
  sum.store_normalized(gains, shifts, epsilon, width, out + at, out_fp8 ? out_fp8 + at : nullptr);
}

}  // namespace bertqa

int bertqa_skip_layer_norm(const void* x, int parts, const void* bias, const void* skip, const void* gain,
                           const void* shift, float epsilon, int rows, int width, void* out, void* out_fp8,
                           void* stream) {
  using namespace bertqa;
  if (parts < 0 || parts > 4) return fail(BERTQA_UNSUPPORTED, "%d partial sums are too many", parts);
  return with_chunks(width, [&](auto chunks) {
    constexpr int n = chunks();
    decltype(&skip_layer_norm<n, 0>) kernels[] = {skip_layer_norm<n, 0>, skip_layer_norm<n, 1>, skip_layer_norm<n, 2>,
                                                  skip_layer_norm<n, 3>, skip_layer_norm<n, 4>};
    return launch(kernels[parts], ceil_div(rows, kRowsPerBlock), 32 * kRowsPerBlock, 0, stream, x, bias, skip, gain,
                  shift, epsilon, rows, width, out, out_fp8);
  });
}
