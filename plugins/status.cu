#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "launch.cuh"

namespace bertqa {

thread_local bool overlap_launches = false;
static thread_local char last_error[256];

int fail(int status, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_error, sizeof last_error, format, arguments);
  va_end(arguments);
  return status;
}

int check(cudaError_t error) {
  if (error == cudaSuccess) return BERTQA_OK;
  cudaGetLastError();  // Or the next launch would report it again.
  int status = error == cudaErrorMemoryAllocation ? BERTQA_OUT_OF_MEMORY : BERTQA_FAILED;
  return fail(status, "%s", cudaGetErrorString(error));
}

int device_attribute(cudaDeviceAttr attribute) {
  int device = 0, value = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

static __global__ void probe() {}

int kernel_capability() {
  cudaFuncAttributes attributes = {};
  cudaFuncGetAttributes(&attributes, probe);
  return attributes.ptxVersion;
}

int most_shared_bytes() {
  int capability = kernel_capability(), own = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  int kilobytes = capability < 80 ? 64 : capability == 86 || capability == 89 ? 99 : capability < 90 ? 163 : 227;
  return std::min(own, 1024 * kilobytes);
}

}  // namespace bertqa

const char* bertqa_last_error(void) { return bertqa::last_error; }
