#include "values.h"

#include <algorithm>
#include <cstring>

namespace sstclim::headers {
namespace {

constexpr u64 most_bytes = u64{1} << 30;
constexpr u64 most_inflation = 1032;  // of any deflate stream

void strip_fletcher32(std::string& bytes) {
  if (bytes.size() < 4) damaged("a coordinate's values");
  const size_t size = bytes.size() - 4;
  const auto at = [&](size_t i) -> u64 { return static_cast<unsigned char>(bytes[i]); };
  u64 low = 0, high = 0;
  for (size_t i = 0; i < size; i += 2) {
    low = (low + (at(i) << 8 | (i + 1 < size ? at(i + 1) : 0))) % 65535;
    high = (high + low) % 65535;
  }
  const auto stated = [&](size_t i) { return (at(i) | at(i + 1) << 8) % 65535; };
  if (low != stated(size) || high != stated(size + 2)) damaged("a checksum");
  bytes.resize(size);
}

std::string unshuffled(const std::string& bytes, u64 item) {
  std::string values = bytes;  // an incomplete last item is not shuffled
  const size_t count = bytes.size() / item;
  for (size_t plane = 0; plane < item; ++plane) {
    const char* from = bytes.data() + plane * count;
    char* to = values.data() + plane;
    for (size_t i = 0; i < count; ++i) to[i * item] = from[i];
  }
  return values;
}

std::string read_chunk(File& file, const Chunks& chunks, const Chunk& chunk, u64 item,
                       const GetLibdeflate& libdeflate) {
  const u64 expected = product(chunks.shape) * item;
  if (expected > most_bytes) unsupported("a very large chunk");
  std::string bytes(file.read(chunk.start, chunk.size).rest());
  for (size_t i = chunks.filters.size(); i--;) {
    if (chunk.skipped_filters >> i & 1) continue;
    if (chunks.filters[i] == fletcher32) {
      strip_fletcher32(bytes);
    } else if (chunks.filters[i] == shuffle) {
      bytes = unshuffled(bytes, item);
    } else {
      std::string inflated(std::min(expected + 4 * i, bytes.size() * most_inflation), '\0');
      size_t size = 0;
      if (!libdeflate().inflate(bytes.data(), bytes.size(), inflated.data(), inflated.size(),
                                size)) {
        damaged("a coordinate's values");
      }
      inflated.resize(size);
      bytes = std::move(inflated);
    }
  }
  if (bytes.size() != expected) damaged("a coordinate's values");
  return bytes;
}

std::string from_chunks(File& file, const Variable& variable, const Chunks& chunks,
                        const GetLibdeflate& libdeflate) {
  const size_t rank = variable.shape.size();
  if (rank > 2) unsupported("a coordinate of three dimensions");
  const u64 item = variable.item_bytes();
  const u64 rows = rank == 2 ? variable.shape[0] : 1, cols = variable.shape.back();
  const u64 height = rank == 2 ? chunks.shape[0] : 1, width = chunks.shape.back();
  std::string values(rows * cols * item, '\0');
  auto chunk = chunks.index.begin();
  for (u64 top = 0; top < rows; top += height) {
    for (u64 left = 0; left < cols; left += width, ++chunk) {
      if (!chunk->size && chunks.fill.empty()) damaged("a coordinate was never written");
      const u64 across = std::min(width, cols - left);
      std::string bytes;
      if (chunk->size)
        bytes = read_chunk(file, chunks, *chunk, item, libdeflate);
      else
        for (u64 i = 0; i < across; ++i) bytes += chunks.fill;
      for (u64 row = 0; row < std::min(height, rows - top); ++row) {
        std::memcpy(&values[((top + row) * cols + left) * item],
                    &bytes[chunk->size ? row * width * item : 0], across * item);
      }
    }
  }
  return values;
}

}  // namespace

std::string read_values(File& file, const Variable& variable, const GetLibdeflate& libdeflate) {
  const u64 bytes = times(product(variable.shape), variable.item_bytes());
  if (bytes == 0) return "";
  if (bytes > most_bytes) damaged("a coordinate's size");
  const Storage storage = variable.locate();
  if (const auto* chunks = std::get_if<Chunks>(&storage)) {
    return from_chunks(file, variable, *chunks, libdeflate);
  }
  const auto* run = std::get_if<Run>(&storage);
  if (!run) unsupported("a coordinate's storage");
  if (!run->record_bytes) return std::string(file.read(run->start, bytes).rest());
  std::string values;
  for (u64 record = 0; record < variable.shape[0]; ++record) {
    values += file.read(run->start + record * run->record_bytes, bytes / variable.shape[0]).rest();
  }
  return values;
}

}  // namespace sstclim::headers
