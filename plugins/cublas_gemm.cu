#include <cublasLt.h>

#include <map>
#include <mutex>

#include "launch.cuh"

namespace bertqa {
namespace {

constexpr int kMostRanks = 8;

int check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return BERTQA_OK;
  int ours = status == CUBLAS_STATUS_NOT_SUPPORTED  ? BERTQA_UNSUPPORTED
             : status == CUBLAS_STATUS_ALLOC_FAILED ? BERTQA_OUT_OF_MEMORY
                                                    : BERTQA_FAILED;
  return fail(ours, "cuBLASLt: %s", cublasLtGetStatusString(status));
}

int handle_of_this_device(cublasLtHandle_t* handle) {
  static std::mutex mutex;
  static std::map<int, cublasLtHandle_t> handles;
  int device;
  BERTQA_TRY(check(cudaGetDevice(&device)));
  std::lock_guard<std::mutex> lock(mutex);
  if (!handles[device]) BERTQA_TRY(check_cublas(cublasLtCreate(&handles[device])));
  *handle = handles[device];
  return BERTQA_OK;
}

cudaDataType cuda_type(int type) { return type == BERTQA_FP8 ? CUDA_R_8F_E4M3 : CUDA_R_16F; }

cublasLtEpilogue_t epilogue_of(const bertqa_gemm& p) {
  int activation = p.activation == BERTQA_GELU ? CUBLASLT_EPILOGUE_GELU : p.activation == BERTQA_RELU ? CUBLASLT_EPILOGUE_RELU : 0;
  int both = activation | (p.bias ? CUBLASLT_EPILOGUE_BIAS : 0);
  return both ? cublasLtEpilogue_t(both) : CUBLASLT_EPILOGUE_DEFAULT;
}

}  // namespace
}  // namespace bertqa

int bertqa_cublas_version(void) { return int(cublasLtGetVersion()); }

int bertqa_cublas_gemm(const bertqa_gemm* gemm, int rank, void* workspace, int64_t workspace_bytes,
                          void* stream) {
  using namespace bertqa;
  const bertqa_gemm& p = *gemm;
  if (p.out_type == BERTQA_FP32) return fail(BERTQA_UNSUPPORTED, "only the tiled GEMM gives partial sums");
  if (p.statistics.parts || p.gamma) return fail(BERTQA_UNSUPPORTED, "cuBLASLt knows no deferred norm");
  cublasLtHandle_t handle;
  BERTQA_TRY(handle_of_this_device(&handle));

  // cuBLAS is column-major, so it is asked for the transpose: weight * x^T.
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t weight, x, residual, out;
  cublasLtMatmulPreferenceOpaque_t preference;
  auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    return check_cublas(cublasLtMatmulDescSetAttribute(&operation, name, &value, sizeof value));
  };
  auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    return check_cublas(cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof value));
  };
  auto lay_out = [](cublasLtMatrixLayout_t layout, int type, int width, int rows) {
    return check_cublas(cublasLtMatrixLayoutInit(layout, cuda_type(type), width, rows, width));
  };
  BERTQA_TRY(check_cublas(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F)));
  BERTQA_TRY(set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T));
  BERTQA_TRY(set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(p)));
  if (p.bias) BERTQA_TRY(set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias));
  if (p.in_type == BERTQA_FP8) {
    BERTQA_TRY(set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t(1)));
    BERTQA_TRY(set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, CUDA_R_16F));
  }
  BERTQA_TRY(lay_out(&weight, p.in_type, p.inputs, p.outputs));
  BERTQA_TRY(lay_out(&x, p.in_type, p.inputs, p.rows));
  BERTQA_TRY(lay_out(&residual, BERTQA_FP16, p.outputs, p.rows));
  BERTQA_TRY(lay_out(&out, p.out_type, p.outputs, p.rows));
  BERTQA_TRY(check_cublas(cublasLtMatmulPreferenceInit(&preference)));
  BERTQA_TRY(prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t(workspace_bytes)));
  BERTQA_TRY(prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE)));

  cublasLtMatmulHeuristicResult_t suggestions[kMostRanks];
  int count = 0;
  BERTQA_TRY(check_cublas(cublasLtMatmulAlgoGetHeuristic(handle, &operation, &weight, &x, &residual, &out, &preference,
                                                         kMostRanks, suggestions, &count)));
  if (rank < 0 || rank >= count) return fail(BERTQA_UNSUPPORTED, "cuBLASLt has %d algorithms for this GEMM", count);
  float residual_factor = p.residual ? 1 : 0;
  const void* added = p.residual ? p.residual : p.out_type == BERTQA_FP16 ? p.out : nullptr;
  return check_cublas(cublasLtMatmul(handle, &operation, &p.scale, p.weight, &weight, p.x, &x, &residual_factor, added,
                                     &residual, p.out, &out, &suggestions[rank].algo, workspace, workspace_bytes,
                                     static_cast<cudaStream_t>(stream)));
}
