#include "rows.cuh"

namespace bertqa {

// Splits is a compile-time constant so that all of a row's loads are in flight together.
template <int Chunks, int Splits>
static __global__ void __launch_bounds__(32 * kRowsPerBlock)
    residual_layer_norm(const void* x, const half* bias, const half* residual, const float2* statistics,
                        int parts, const half* gamma, const half* beta, float epsilon, int rows,
                        int width, half* out, uint8_t* out_fp8, float2* out_statistics) {
  let_next_kernel_start();  // Early, so that the next GEMM can fetch its weights meanwhile.
  size_t row = blockIdx.x * kRowsPerBlock + threadIdx.x / 32, at = row * width;
  HalfRow<Chunks> biases(bias, width), gammas(gamma, width), betas(beta, width);
  wait_for_previous_kernel();
  if (row >= rows) return;

  FloatRow<Chunks> sum;
  int lane = threadIdx.x % 32;
  float variance = lane < parts ? statistics[lane * rows + row].x : 0;
  HalfRow<Chunks> residuals(residual ? residual + at : nullptr, width);
  if constexpr (Splits == 0) sum.add(HalfRow<Chunks>(static_cast<const half*>(x) + at, width));
#pragma unroll
  for (int part = 0; part < Splits; ++part) sum.add(static_cast<const float*>(x) + size_t(part) * rows * width + at, width);
  sum.add(biases);
  sum.add(residuals, parts ? rsqrtf(warp_sum(variance)) : 1);
  sum.store_normalized(gammas, betas, epsilon, width, out + at, out_fp8 ? out_fp8 + at : nullptr,
                       out_statistics ? out_statistics + row : nullptr);
}

}  // namespace bertqa

int bertqa_residual_layer_norm(const void* x, int splits, const void* bias, const void* residual, const float* statistics,
                               int parts, const void* gamma, const void* beta, float epsilon, int rows, int width,
                               void* out, void* out_fp8, float* out_statistics, void* stream) {
  using namespace bertqa;
  if (splits < 0 || splits > 4) return fail(BERTQA_UNSUPPORTED, "%d partial sums are too many", splits);
  if (parts > kMostParts) return fail(BERTQA_UNSUPPORTED, "%d parts of statistics are too many", parts);
  return with_chunks(width, [&](auto chunks) {
    constexpr int n = chunks();
    decltype(&residual_layer_norm<n, 0>) kernels[] = {residual_layer_norm<n, 0>, residual_layer_norm<n, 1>,
                                                      residual_layer_norm<n, 2>, residual_layer_norm<n, 3>,
                                                      residual_layer_norm<n, 4>};
    return launch(kernels[splits], ceil_div(rows, kRowsPerBlock), 32 * kRowsPerBlock, 0, stream, x, bias, residual,
                  statistics, parts, gamma, beta, epsilon, rows, width, out, out_fp8, out_statistics);
  });
}
