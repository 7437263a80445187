// The network's weights and activations on the device, and the order of its kernels.
#pragma once

#include <vector>

#include "packing.cuh"

namespace bertqa {

// A batch as the host writes it: its packing, then its packed ids and segment ids.
struct Staging : Packing {
  using Packing::Packing;
  int32_t* ids() const { return data + size(); }
  int32_t* segment_ids() const { return ids() + capacity; }
  int total_size() const { return size() + 2 * capacity; }
};

class Network {
 public:
  ~Network();
  int load(const bertqa_model& model, const bertqa_tensor* tensors, int count);
  // `staging` and `logits` are pinned host memory, which the first and last kernels use in place.
  int enqueue(Staging staging, float* logits, const bertqa_tactic* tactics, int layers, cudaStream_t stream) const;

  // A pooled head follows `enqueue` outside its graph, since its grid depends on the number of sequences.
  int pool(const int32_t* firsts, int batch, float* out, cudaStream_t stream) const;

 private:
  struct Dense {
    const void *weight, *bias;
    int64_t bytes;
    int outputs, inputs;
    float scale;
  };
  struct Norm {
    const void *gamma, *beta;
  };
  struct Layer {
    Dense qkv, attention_out;
    Norm attention_norm;
    Dense up, down;
    Norm output_norm;
  };

  // What is known of the rows in `hidden_`, while a graph is recorded.
  struct Hidden {
    bertqa_statistics statistics;
    bool is_deferred;
    bertqa_statistics if_deferred() const { return is_deferred ? statistics : bertqa_statistics{}; }
  };

  int bind(const bertqa_tensor* tensors, const std::vector<void*>& uploaded);
  int run_gemm(bertqa_gemm gemm, const bertqa_tactic& tactic, const Dense& next, cudaStream_t stream) const;
  int run_gemm_and_norm(const void* x, int rows, const Dense& dense, const Norm& norm, const bertqa_tactic& tactic,
                        const Dense& next, Hidden& hidden, cudaStream_t stream) const;

  bertqa_model model_;
  char* memory_ = nullptr;
  const void *words_, *positions_, *segments_;
  Norm embedding_norm_;
  Dense projection_ = {}, head_hidden_ = {}, head_ = {};
  std::vector<Layer> layers_;
  void *staged_, *hidden_, *hidden_fp8_, *wide_, *context_, *pre_norm_, *workspace_;
  void* statistics_[2];  // A norm reads one and writes the other.
};

}  // namespace bertqa
