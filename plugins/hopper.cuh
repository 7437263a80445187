// What Hopper's kernels share: copies by the tensor memory accelerator, their barriers, and activations.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include "rows.cuh"
#include "wgmma.cuh"

namespace bertqa {

constexpr int kBlockBytes = 128;  // Of each row, in one stage of a pipeline.
constexpr int kSharedBytes = 224 * 1024;

template <int Rank>
int map_tensor(CUtensorMap* map, const void* data, const cuuint64_t (&sizes)[Rank], const cuuint64_t (&strides)[Rank - 1],
               const cuuint32_t (&tile)[Rank]) {
  // Looked up, not linked, so that the library loads on a machine without a driver.
  static auto encode = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuTensorMapEncodeTiled"));
  cuuint32_t steps[] = {1, 1, 1, 1, 1};
  if (encode && encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT8, Rank, const_cast<void*>(data), sizes, strides, tile, steps,
                       CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS)
    return BERTQA_OK;
  return fail(BERTQA_UNSUPPORTED, "the driver cannot map a matrix with rows of %d bytes", int(sizes[0]));
}

inline int map_matrix(CUtensorMap* map, const void* data, cuuint64_t rows, cuuint64_t row_bytes, cuuint32_t tile_rows) {
  return map_tensor<2>(map, data, {row_bytes, rows}, {row_bytes}, {kBlockBytes, tile_rows});
}

// wgmma gives a lane two outputs in every eight. If `gathered`, a copy through this map reorders each 32 rows of the
// weights so that those are eight outputs in a row.
inline int map_weights(CUtensorMap* map, const void* data, cuuint64_t rows, cuuint64_t row_bytes, cuuint32_t tile_rows,
                       bool gathered = true) {
  cuuint64_t by_lane = (gathered ? 8 : 2) * row_bytes, by_pair = (gathered ? 2 : 8) * row_bytes;
  return map_tensor<5>(map, data, {row_bytes, 2, 4, 4, rows / 32}, {row_bytes, by_lane, by_pair, 32 * row_bytes},
                       {kBlockBytes, 2, 4, 4, tile_rows / 32});
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// Swizzled tiles start on multiples of 1,024 bytes, and so does the dynamic shared memory of a kernel with no other.
__device__ __forceinline__ uint32_t shared_base() {
  extern __shared__ __align__(1024) uint8_t tiles[];
  if (shared_address(tiles) % 1024) __trap();
  return shared_address(tiles);
}

// The address of the same place in the shared memory of another block of the cluster.
__device__ __forceinline__ uint32_t in_block(uint32_t address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

struct Barrier {
  uint32_t address;

  __device__ void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }
  __device__ void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }
  __device__ void arrive_in(int rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(address, rank)) : "memory");
  }
  __device__ void expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }
  __device__ void wait(int parity) const {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
                 ::"r"(address), "r"(parity) : "memory");
  }
};

// A position in a ring of pipeline stages. Each stage has a "full" and an "empty" mbarrier.
struct Ring {
  uint32_t barriers;
  int stages, stage = 0, parity = 0;

  __device__ void init(int which, int readers) const {
    Barrier{barriers + 16 * which}.init(1), Barrier{barriers + 16 * which + 8}.init(readers);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __device__ Barrier full() const { return {barriers + 16 * stage}; }
  __device__ Barrier empty() const { return {barriers + 16 * stage + 8}; }
  __device__ void await_data() const { full().wait(parity); }
  // Waits until the stage is free, which on the first lap it is at once.
  __device__ void claim(int bytes) const { empty().wait(parity ^ 1), full().expect(bytes); }
  __device__ void advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
};

// Two warpgroups take turns at the tensor cores. That also keeps each within one lap of the ring,
// beyond which a barrier's parity bit would be ambiguous.
__device__ __forceinline__ void await_turn(int group) { asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory"); }
__device__ __forceinline__ void pass_turn(int group) { asm volatile("bar.arrive %0, 256;" ::"r"(2 - group) : "memory"); }

__device__ __forceinline__ void copy_tile(uint32_t to, const CUtensorMap& from, int block, int row, Barrier done) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               ::"r"(to), "l"(&from), "r"(block * kBlockBytes), "r"(row), "r"(done.address) : "memory");
}

__device__ __forceinline__ void copy_bytes(uint32_t to, const void* from, int bytes, Barrier done) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(to), "l"(from), "r"(bytes), "r"(done.address) : "memory");
}

// From a map that `map_weights` made.
__device__ __forceinline__ void copy_weights(uint32_t to, const CUtensorMap& from, int block, int row, Barrier done) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, 0, 0, 0, %3}], [%4];"
               ::"r"(to), "l"(&from), "r"(block * kBlockBytes), "r"(row / 32), "r"(done.address) : "memory");
}

// To the same place, and the same barrier, in both blocks of a cluster.
__device__ __forceinline__ void multicast_weights(uint32_t to, const CUtensorMap& from, int block, int row, Barrier done) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               " [%0], [%1, {%2, 0, 0, 0, %3}], [%4], %5;"
               ::"r"(to), "l"(&from), "r"(block * kBlockBytes), "r"(row / 32), "r"(done.address), "h"(uint16_t(3)) : "memory");
}

// A large batch does not fit in the L2 cache, but the rows that the previous kernel wrote last are still there.
// So attention and the GEMM with an activation sweep the rows backwards, between kernels that sweep them forwards.
__device__ __forceinline__ int in_sweep_order(int index, int count, bool backwards) {
  return backwards ? count - 1 - index : index;
}

// One warp of every block calls this, and together they cover `data`.
__device__ __forceinline__ void prefetch_to_l2(const uint8_t* data, int bytes) {
  int blocks = gridDim.x * gridDim.y * gridDim.z, block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  constexpr int piece = 4096;
  for (int at = (block + threadIdx.x % 32 * blocks) * piece; at + piece <= bytes; at += 32 * blocks * piece)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(data + at), "r"(piece) : "memory");
}

// With h = x / 2, GELU's tanh form is h + h * tanh(h * (kGeluCubic * h * h + kGeluLinear)).
constexpr float kGeluCubic = 8 * 0.03567741f, kGeluLinear = 2 * 0.79788456f;

template <int Activation>
__device__ __forceinline__ float activate(float sum, float scale, float bias) {
  if constexpr (Activation == BERTQA_IDENTITY) return fmaf(sum, scale, bias);
  if constexpr (Activation == BERTQA_RELU) return fmaxf(fmaf(sum, scale, bias), 0);
  // Many sums share a scale or a bias, so halving those costs less than halving x.
  float half_x = fmaf(sum, 0.5f * scale, 0.5f * bias);
  float curve = half_x * fmaf(half_x * half_x, kGeluCubic, kGeluLinear);
  asm("tanh.approx.f32 %0, %0;" : "+f"(curve));
  return fmaf(half_x, curve, half_x);
}

// Two neighbouring sums of a GEMM as its outputs, packed.
template <int Activation, bool Fp8>
__device__ __forceinline__ uint32_t output_pair(const float* acc, float scale, float2 bias) {
  float low = activate<Activation>(acc[0], scale, bias.x);
  float high = activate<Activation>(acc[1], scale, bias.y);
  return Fp8 ? to_fp8s(low, high) : to_halves(low, high);
}
#endif

}  // namespace bertqa
