// Where a batch's real tokens lie once its padding is gone. The host and the device both write this.
#pragma once

#include "launch.cuh"

namespace bertqa {

struct alignas(8) Token {
  int place;  // In the padded arrays.
  int position;
};

// One block of attention's work: a run of queries from one sequence.
struct alignas(8) Tile {
  int first_token;
  uint16_t length, first_query;
};

struct Packing {
  int32_t* data;
  int capacity;

  __host__ __device__ Packing(const int32_t* data, int capacity) : data(const_cast<int32_t*>(data)), capacity(capacity) {}
  __host__ __device__ int size() const { return 4 + 4 * capacity; }
  __host__ __device__ int& token_count() const { return data[0]; }
  __host__ __device__ int& tile_count() const { return data[1]; }
  __host__ __device__ Token* tokens() const { return reinterpret_cast<Token*>(data + 4); }
  __host__ __device__ Tile* tiles() const { return reinterpret_cast<Tile*>(data + 4 + 2 * capacity); }

  // Small tiles spread a small batch over the GPU. Large ones read keys and values less often.
  __host__ __device__ int tile_queries() const { return capacity <= 1536 ? 64 : 192; }
  __host__ __device__ int tiles_for(int length) const { return ceil_div(length, tile_queries()); }

  // Worker `worker` of `workers` writes its share of one sequence.
  __host__ __device__ void describe(int first_token, int first_tile, int first_place, int length, int worker,
                                    int workers) const {
    for (int i = worker; i < length; i += workers) tokens()[first_token + i] = {first_place + i, i};
    for (int i = worker; i < tiles_for(length); i += workers)
      tiles()[first_tile + i] = {first_token, uint16_t(length), uint16_t(i * tile_queries())};
  }
};

}  // namespace bertqa
