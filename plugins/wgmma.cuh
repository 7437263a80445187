// Hopper's warpgroup matrix instructions, on tiles whose rows are 128 bytes and swizzled.
#pragma once

#include <cuda_fp16.h>

#include "launch.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
namespace bertqa::wgmma {

// Adding n to a descriptor moves it on by 16 * n bytes, which is cheaper than making another.
__device__ __forceinline__ uint64_t descriptor(uint32_t shared) {
  constexpr uint64_t eight_rows = 1024 >> 4, swizzle_128 = 1;
  return (shared & 0x3FFFF) >> 4 | eight_rows << 16 | eight_rows << 32 | swizzle_128 << 62;
}

// Stops the compiler from moving uses of registers that the tensor cores still own.
template <int Count>
__device__ __forceinline__ void fence_registers(float (&acc)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(acc[i])::"memory");
}

template <int Count>
__device__ __forceinline__ void fence_registers(half2 (&acc)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+r"(reinterpret_cast<uint32_t&>(acc[i]))::"memory");
}

__device__ __forceinline__ void begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
__device__ __forceinline__ void wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

#define ACC_4(i) "+f"(acc[i]), "+f"(acc[i + 1]), "+f"(acc[i + 2]), "+f"(acc[i + 3])
#define ACC_16(i) ACC_4(i), ACC_4(i + 4), ACC_4(i + 8), ACC_4(i + 12)
#define PAIR(i) "+r"(reinterpret_cast<uint32_t&>(acc[i]))
#define PAIRS_4(i) PAIR(i), PAIR(i + 1), PAIR(i + 2), PAIR(i + 3)
#define PAIRS_16(i) PAIRS_4(i), PAIRS_4(i + 4), PAIRS_4(i + 8), PAIRS_4(i + 12)
#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32 NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_48 NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_64 NAMES_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_80 NAMES_64 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_96 NAMES_80 ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"

// acc (64 x N) += a (64 x 32 bytes) * b (N x 32 bytes)^T, in FP16 or FP8. Without Accumulate, = instead of +=.
// A thread has COUNT registers of sums, each a float or a pair in FP16.
#define MULTIPLY(N, Sum, COUNT, TYPE, NAMES, OTHERS, ...)                                                          \
  template <bool Fp8, int Accumulate = 1>                                                                          \
  __device__ __forceinline__ void mma(Sum (&acc)[COUNT], uint64_t a, uint64_t b) {                                 \
    if constexpr (Fp8)                                                                                             \
      asm volatile("wgmma.mma_async.sync.aligned.m64n" #N "k32." TYPE ".e4m3.e4m3 {" NAMES "}, " OTHERS ", 1, 1;"  \
                   : __VA_ARGS__ : "l"(a), "l"(b), "n"(Accumulate));                                               \
    else                                                                                                           \
      asm volatile("wgmma.mma_async.sync.aligned.m64n" #N "k16." TYPE ".f16.f16 {" NAMES "}, " OTHERS              \
                   ", 1, 1, 0, 0;" : __VA_ARGS__ : "l"(a), "l"(b), "n"(Accumulate));                               \
  }
MULTIPLY(32, float, 16, "f32", NAMES_16, "%16, %17, %18", ACC_16(0))
MULTIPLY(64, float, 32, "f32", NAMES_32, "%32, %33, %34", ACC_16(0), ACC_16(16))
MULTIPLY(96, float, 48, "f32", NAMES_48, "%48, %49, %50", ACC_16(0), ACC_16(16), ACC_16(32))
MULTIPLY(128, float, 64, "f32", NAMES_64, "%64, %65, %66", ACC_16(0), ACC_16(16), ACC_16(32), ACC_16(48))
MULTIPLY(192, float, 96, "f32", NAMES_96, "%96, %97, %98", ACC_16(0), ACC_16(16), ACC_16(32), ACC_16(48), ACC_16(64),
         ACC_16(80))
MULTIPLY(128, half2, 32, "f16", NAMES_32, "%32, %33, %34", PAIRS_16(0), PAIRS_16(16))
MULTIPLY(192, half2, 48, "f16", NAMES_48, "%48, %49, %50", PAIRS_16(0), PAIRS_16(16), PAIRS_16(32))

// One stage of a GEMM: acc (64 * Parts x N) += a * b^T, over the 128 bytes of their rows.
template <bool Fp8, typename Sum, int Parts, int Count>
__device__ __forceinline__ void multiply_stage(Sum (&acc)[Parts][Count], uint32_t a, uint32_t b) {
  uint64_t rows = descriptor(a), weights = descriptor(b);
  begin();
#pragma unroll
  for (int k = 0; k < 8; k += 2)
#pragma unroll
    for (int part = 0; part < Parts; ++part) mma<Fp8>(acc[part], rows + 512 * part + k, weights + k);
  commit();
}

// acc (64 x 64) += a (64 x 16, in registers) * b (16 x 64), in FP16.
__device__ __forceinline__ void mma_from_registers(float (&acc)[32], const uint32_t (&a)[4], uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" NAMES_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
               : ACC_16(0), ACC_16(16) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

}  // namespace bertqa::wgmma
#endif
