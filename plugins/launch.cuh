// Statuses, and launches that may overlap the kernel before them.
#pragma once

#include <cuda_runtime.h>

#include "bertqa_plugins.h"

namespace bertqa {

int fail(int status, const char* format, ...);
int check(cudaError_t error);
int device_attribute(cudaDeviceAttr attribute);

// The compute capability that the kernels in use were compiled for, such as 75 or 90. It is below the GPU's own if
// the driver has translated older PTX, and then the kernels keep to what that older GPU can do.
int kernel_capability();
int most_shared_bytes();
inline bool is_hopper() { return kernel_capability() == 90; }

// Set only while the encoder records its graph. There each kernel is known to follow one of ours or of cuBLASLt's,
// and so may read weights and the packing before it waits.
extern thread_local bool overlap_launches;

#define BERTQA_TRY(call)                              \
  do {                                                \
    if (int status_ = (call)) return status_;         \
  } while (0)

constexpr __host__ __device__ int ceil_div(int a, int b) { return (a + b - 1) / b; }

// A kernel's blocks. If `is_clustered`, those that differ only in z form a cluster.
struct Grid {
  dim3 blocks;
  bool is_clustered;
  Grid(dim3 blocks, bool is_clustered = false) : blocks(blocks), is_clustered(is_clustered) {}
  Grid(int blocks) : Grid(dim3(blocks)) {}
};

template <typename... Parameters, typename... Arguments>
int launch(void (*kernel)(Parameters...), Grid grid, int threads, int shared_bytes, void* stream, Arguments... arguments) {
  if (shared_bytes > 48 * 1024) {
    int most = most_shared_bytes();
    if (shared_bytes > most) return fail(BERTQA_UNSUPPORTED, "%d bytes of shared memory are too many", shared_bytes);
    BERTQA_TRY(check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most)));
  }
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config = {grid.blocks, dim3(threads), size_t(shared_bytes), static_cast<cudaStream_t>(stream), attributes};
  auto add = [&](cudaLaunchAttributeID id) -> auto& { return attributes[config.numAttrs].id = id, attributes[config.numAttrs++].val; };
  if (overlap_launches) add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  if (grid.is_clustered) add(cudaLaunchAttributeClusterDimension).clusterDim = {1, 1, grid.blocks.z};
  return check(cudaLaunchKernelEx(&config, kernel, Parameters(arguments)...));
}

// Every kernel waits before it touches activations. So when one has waited, all earlier ones have finished.
__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

}  // namespace bertqa
