// An input file as the readers see it: where its numbers are, and how to fetch them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "libdeflate.h"
#include "simd.h"
#include "team.h"

namespace sstclim {

using Triple = std::array<int64_t, 3>;  // time, row, column

// What files of one layout share. A variable is a lattice of boxes: HDF5's chunks, or one box
// for the whole of a contiguous variable or an array.
struct Form {
  Decoder decoder;
  std::vector<double> missing;  // the decoder points here
  Triple box;                   // extent of a box
  Triple strides;               // within a box, in numbers
  int64_t start = 0;            // of the chosen level within a box, in numbers

  // For chunks only.
  Triple index_strides{};
  int64_t index_start = 0;
  size_t chunk_bytes = 0;
  std::vector<int> filters;
  std::string fill;
  bool is_shared = false;  // whether a chunk holds other layers too
  std::shared_ptr<const Libdeflate> libdeflate;
};

struct ChunkEntry {
  uint64_t offset, size, skipped_filters;
};

struct Input;

// Other numbers for the same cells and steps, which have a say in an input's values.
struct Companion {
  const Input* input;
  // If they are quality flags, a value counts only with one of these. Else they fill its gaps.
  std::vector<double> kept_flags;
};

struct Input {
  const Form* form;
  std::string path;
  int descriptor = -1;  // or -1 to open `path`, which must still have this size and time
  int64_t size = 0, mtime_ns = 0;

  // One of three.
  int64_t offset = 0, step_bytes = 0;  // contiguous
  const ChunkEntry* chunks = nullptr;
  size_t chunk_count = 0;
  const char* memory = nullptr;  // an array, whose first number is the variable's at `origin`
  Triple origin{};

  int extreme = 0;  // a day takes its greatest stored number (1), its least (-1), or their mean
  std::vector<Companion> companions{};
};

// A box in memory. The number at `origin` is `numbers.first`.
struct Box {
  Numbers numbers;  // along a row
  ptrdiff_t step_stride, row_stride;
  Triple origin;

  Numbers at(int64_t step, int64_t row, int64_t col) const {
    const char* first = numbers.first + (step - origin[0]) * step_stride +
                        (row - origin[1]) * row_stride + (col - origin[2]) * numbers.stride;
    return {first, numbers.stride, numbers.plane};
  }
};

// Inflated chunks that hold several layers, kept for the runs of the later ones. Each run reads
// the chunks in the same order, so those that came first stay when the room is used up.
struct KeptChunk {
  std::string bytes;
  bool shuffled;
};
struct KeptChunks {
  size_t bytes, turned_away;
};
// Forgets all, and keeps up to so many bytes from now on.
void keep_chunks(size_t most_bytes);
size_t room_for_chunks();  // what `keep_chunks` was given
KeptChunks kept_chunks();
// A file's path, size and time, and a chunk's offset in it. A Zarr array has its chunk's number.
using ChunkKey = std::tuple<std::string, int64_t, int64_t, uint64_t>;
std::shared_ptr<const KeptChunk> find_chunk(const ChunkKey& key);
void offer_chunk(const ChunkKey& key, const char* data, size_t size, bool shuffled);

// An input while one item reads it. Every method throws a Failure rather than return less.
class OpenInput {
 public:
  OpenInput(const Input& input, Bench& bench);
  OpenInput(const OpenInput&) = delete;
  ~OpenInput();

  // Of a contiguous variable: `rows` rows, from column `left` of the first to `right` of the last.
  Box rows(int64_t step, int64_t top, int64_t rows, int64_t left, int64_t right);
  // The chunk or array that holds this place. The latest chunk is kept.
  Box box(int64_t step, int64_t row, int64_t col);
  // The file's own bytes.
  void read(char* to, size_t bytes, int64_t offset);

  size_t bytes_read = 0;

 private:
  const Input& input;
  const Form& form;
  Bench& bench;
  int descriptor;
  int64_t kept_index = -1;
  Box kept{};
  std::shared_ptr<const KeptChunk> shared;  // which `kept` may point into

  void reopen();
  Box lay_out(const char* first, bool shuffled, Triple origin) const;
  Box unpack(const ChunkEntry& chunk, Triple origin);
};

}  // namespace sstclim
