// Flash attention for heads of 64 on Hopper. Blocks are persistent: one warp copies queries, keys and values
// ahead, and each warpgroup takes 64 queries, overlapping Q x K of one block of keys with P x V of the block before.
#include <algorithm>

#include "hopper_attention.cuh"

namespace bertqa {
namespace {

constexpr int kStageBytes = 4 * kBoxBytes;  // A block's keys and values.

template <int Groups>
constexpr int kQueryStages = Groups == 1 ? 1 : 2;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ __forceinline__ void release(Ring& ring) {
  if (threadIdx.x % 32 == 0) ring.empty().arrive();
  ring.advance();
}

template <typename AnySoftmax>
__device__ __forceinline__ void attend(AnySoftmax& softmax, Tile tile, uint32_t queries, uint32_t keys, Ring& ring) {
  typename AnySoftmax::Scores scores;
  uint32_t probs[kKeys / 16][4];
  ring.await_data();
  issue_qk(scores, queries, keys + ring.stage * kStageBytes);
  wgmma::wait<0>();
  wgmma::fence_registers(scores);
  if (spare_keys(tile)) softmax.hide_before(scores, spare_keys(tile));
  softmax.exponentiate(scores);
  softmax.prepare(scores, probs);
  wgmma::fence_registers(softmax.acc);
  for (int done = kKeys; done < tile.length; done += kKeys) {
    Ring next = ring;
    next.advance();
    next.await_data();
    issue_qk(scores, queries, keys + next.stage * kStageBytes);
    issue_pv(softmax.acc, probs, keys + ring.stage * kStageBytes);
    wgmma::wait<1>();
    wgmma::fence_registers(scores);
    softmax.exponentiate(scores);
    wgmma::fence_registers(scores);
    wgmma::wait<0>();
    wgmma::fence_registers(softmax.acc);
    wgmma::fence_registers(scores);
    release(ring);
    softmax.prepare(scores, probs);
    wgmma::fence_registers(softmax.acc);
  }
  issue_pv(softmax.acc, probs, keys + ring.stage * kStageBytes);
  wgmma::wait<0>();
  wgmma::fence_registers(softmax.acc);
  release(ring);
}
#endif

template <int Groups, bool Fp8>
__global__ void __launch_bounds__(Groups == 1 ? 160 : 512, Groups == 1 ? 2 : 1)
    attention(const __grid_constant__ CUtensorMap qkv, Packing packing, int heads, int stages, void* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  uint32_t keys = shared_base(), queries = keys + stages * kStageBytes;
  Ring key_ring{queries + kQueryStages<Groups> * Groups * kBoxBytes, stages};
  Ring query_ring{key_ring.barriers + 16 * stages, kQueryStages<Groups>};
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), items = packing.tile_count() * heads;
  auto tile_of = [&](int item) { return item < items ? packing.tiles()[in_sweep_order(item, items, true) / heads] : Tile{}; };
  Tile upcoming = tile_of(blockIdx.x);
  if (threadIdx.x < stages + kQueryStages<Groups>) key_ring.init(threadIdx.x, 4 * Groups);  // The rings are adjacent.
  if (threadIdx.x == 0) asm volatile("prefetch.tensormap [%0];" ::"l"(&qkv) : "memory");
  __syncthreads();
  wait_for_previous_kernel();
  let_next_kernel_start();

  if (warp >= 4 * Groups) {
    if constexpr (Groups > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 32;");
    for (int item = blockIdx.x; threadIdx.x == 128 * Groups && item < items; item += gridDim.x, query_ring.advance()) {
      Tile tile = upcoming;
      upcoming = tile_of(item + gridDim.x);
      int head = item % heads;
      query_ring.claim(Groups * kBoxBytes);
      for (int part = 0; part < Groups; ++part)
        copy_tile(queries + (query_ring.stage * Groups + part) * kBoxBytes, qkv, head,
                  tile.first_token + tile.first_query + 64 * part, query_ring.full());
      for (int first = -spare_keys(tile); first < tile.length; first += kKeys, key_ring.advance()) {
        key_ring.claim(kStageBytes);
        for (int box = 0; box < 4; ++box)
          copy_tile(keys + key_ring.stage * kStageBytes + box * kBoxBytes, qkv, (1 + box / 2) * heads + head,
                    tile.first_token + first + 64 * (box % 2), key_ring.full());
      }
    }
  } else {
    if constexpr (Groups > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 160;");
    // The parts rotate, so that short sequences do not leave the same warpgroup idle each time.
    for (int item = blockIdx.x, part = warp / 4; item < items; item += gridDim.x, part = (part + 1) % Groups) {
      Tile tile = upcoming;
      upcoming = tile_of(item + gridDim.x);
      query_ring.await_data();
      if (tile.first_query + 64 * part >= tile.length) {
        for (int done = 0; done < tile.length; done += kKeys) key_ring.await_data(), release(key_ring);
        release(query_ring);
        continue;
      }
      SoftmaxFor<Fp8> softmax;
      attend(softmax, tile, queries + (query_ring.stage * Groups + part) * kBoxBytes, keys, key_ring);
      release(query_ring);
      int first_query = tile.first_query + 64 * part + 16 * (warp % 4), hidden = heads * kHead;
      softmax.store(out, Fp8, size_t(tile.first_token + first_query) * hidden + item % heads * kHead, hidden,
                    tile.length - first_query);
    }
  }
#else
  __trap();
#endif
}

template <int Groups>
int launch_attention(const CUtensorMap& qkv, Packing packing, int heads, int blocks, int stages, void* out, bool fp8,
                     void* stream) {
  int shared_bytes = stages * (kStageBytes + 16) + kQueryStages<Groups> * (Groups * kBoxBytes + 16);
  return launch(fp8 ? attention<Groups, true> : attention<Groups, false>, blocks, Groups == 1 ? 160 : 512, shared_bytes,
                stream, qkv, packing, heads, stages, out);
}

}  // namespace

int hopper_attention(const void* qkv, Packing packing, int heads, void* out, int out_type, void* stream) {
  CUtensorMap map;
  BERTQA_TRY(map_matrix(&map, qkv, packing.capacity, 3 * heads * kBlockBytes, 64));
  int processors = device_attribute(cudaDevAttrMultiProcessorCount);
  bool fp8 = out_type == BERTQA_FP8;
  if (packing.tile_queries() > 64) return launch_attention<3>(map, packing, heads, processors, 5, out, fp8, stream);
  int blocks = std::min(std::max(8, packing.capacity / 48) * heads, 2 * processors);
  if (packing.capacity > kKeys && packing.capacity <= kMostSplitTokens)
    return split_attention(map, packing, heads, std::min(blocks, processors), out, fp8, stream);
  return launch_attention<1>(map, packing, heads, blocks, std::min(3, ceil_div(packing.capacity, kKeys)), out, fp8, stream);
}

}  // namespace bertqa
