#include "input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

namespace sstclim {
namespace {

constexpr size_t kBytesAnEntry = 320;

struct {
  std::mutex mutex;
  std::map<ChunkKey, std::shared_ptr<const KeptChunk>> chunks;
  std::atomic<size_t> most_bytes{0};
  KeptChunks totals{};
} store;

}  // namespace

std::shared_ptr<const KeptChunk> find_chunk(const ChunkKey& key) {
  const std::lock_guard<std::mutex> lock(store.mutex);
  const auto found = store.chunks.find(key);
  return found == store.chunks.end() ? nullptr : found->second;
}

void offer_chunk(const ChunkKey& key, const char* data, size_t size, bool shuffled) {
  {
    const std::lock_guard<std::mutex> lock(store.mutex);
    if (store.totals.bytes + size + kBytesAnEntry > store.most_bytes) {
      ++store.totals.turned_away;
      return;
    }
    store.totals.bytes += size + kBytesAnEntry;
  }
  auto chunk = std::make_shared<const KeptChunk>(KeptChunk{std::string(data, size), shuffled});
  const std::lock_guard<std::mutex> lock(store.mutex);
  const bool is_new = store.chunks.emplace(key, std::move(chunk)).second;
  if (!is_new) store.totals.bytes -= size + kBytesAnEntry;  // two threads had inflated it
}

namespace {

enum Filter { kDeflate = 1, kShuffle = 2, kFletcher32 = 3 };

// HDF5 sums big-endian words modulo 65535, and stores the two sums after the data.
bool checksum_holds(const char* data, size_t bytes) {
  const auto at = reinterpret_cast<const unsigned char*>(data);
  uint64_t plain = 0, weighted = 0;
  for (size_t i = 0; i < bytes; i += 2) {
    weighted += plain += at[i] << 8 | (i + 1 < bytes ? at[i + 1] : 0);
    if (i % 65536 == 0) plain %= 65535, weighted %= 65535;
  }
  uint32_t stored;
  memcpy(&stored, data + bytes, sizeof stored);
  return plain % 65535 == (stored & 0xffff) % 65535 && weighted % 65535 == (stored >> 16) % 65535;
}

void unshuffle(const char* from, size_t bytes, size_t width, char* to) {
  const size_t count = bytes / width;
  for (size_t b = 0; b < width; ++b)
    for (size_t i = 0; i < count; ++i) to[i * width + b] = from[b * count + i];
  memcpy(to + count * width, from + count * width, bytes % width);
}

}  // namespace

OpenInput::OpenInput(const Input& input, Bench& bench)
    : input(input), form(*input.form), bench(bench), descriptor(input.descriptor) {}

OpenInput::~OpenInput() {
  if (descriptor != input.descriptor) close(descriptor);
}

void OpenInput::reopen() {
  descriptor = open(input.path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status;
  if (descriptor < 0 || fstat(descriptor, &status))
    throw Failure{"unreadable", input.path, double(errno)};
#ifdef __APPLE__
  const timespec time = status.st_mtimespec;
#else
  const timespec time = status.st_mtim;
#endif
  if (status.st_size != input.size || time.tv_sec * 1000000000LL + time.tv_nsec != input.mtime_ns)
    throw Failure{"changed", input.path};
}

void OpenInput::read(char* to, size_t bytes, int64_t offset) {
  if (descriptor < 0) reopen();
  bytes_read += bytes;
  while (bytes) {
    const ssize_t got = pread(descriptor, to, std::min(bytes, kMostBytesACall), offset);
    if (got == 0) throw Failure{"short", input.path};
    if (got < 0 && errno != EINTR) throw Failure{"unreadable", input.path, double(errno)};
    if (got > 0) to += got, offset += got, bytes -= got;
  }
}

Box OpenInput::lay_out(const char* first, bool shuffled, Triple origin) const {
  const ptrdiff_t width = form.decoder.width, unit = shuffled ? 1 : width;
  const ptrdiff_t plane = shuffled ? form.chunk_bytes / width : 1;
  return {{first + form.start * unit, form.strides[2] * unit, plane},
          form.strides[0] * unit,
          form.strides[1] * unit,
          origin};
}

Box OpenInput::rows(int64_t step, int64_t top, int64_t rows, int64_t left, int64_t right) {
  const int64_t width = form.decoder.width, cols = form.strides[1];
  const size_t bytes = ((rows - 1) * cols + right - left) * width;
  const int64_t offset = input.offset + step * input.step_bytes + (top * cols + left) * width;
  // The kernel copies fastest between addresses that are aligned alike.
  char* buffer = bench.first.reserve(bytes + 64) + offset % 64;
  read(buffer, bytes, offset);
  return lay_out(buffer, false, {step, top, left});
}

Box OpenInput::box(int64_t step, int64_t row, int64_t col) {
  if (input.memory) return lay_out(input.memory, false, input.origin);
  Triple origin{step, row, col};
  int64_t index = form.index_start;
  for (int axis = 0; axis < 3; ++axis) {
    index += origin[axis] / form.box[axis] * form.index_strides[axis];
    origin[axis] -= origin[axis] % form.box[axis];
  }
  if (size_t(index) >= input.chunk_count) throw Failure{"damaged", input.path};
  if (index != kept_index) kept = unpack(input.chunks[index], origin), kept_index = index;
  return kept;
}

void keep_chunks(size_t most_bytes) {
  const std::lock_guard<std::mutex> lock(store.mutex);
  store.chunks.clear(), store.totals = {}, store.most_bytes = most_bytes;
}

size_t room_for_chunks() { return store.most_bytes; }

KeptChunks kept_chunks() {
  const std::lock_guard<std::mutex> lock(store.mutex);
  return store.totals;
}

Box OpenInput::unpack(const ChunkEntry& chunk, Triple origin) {
  if (!chunk.size) return {{form.fill.data(), 0, 1}, 0, 0, origin};
  const Failure damaged{"damaged", input.path, double(chunk.offset)};
  // No filter here grows its input by more than this, so a larger claim is damage.
  const size_t room = form.chunk_bytes + form.chunk_bytes / 8 + 1024;
  if (chunk.size > room) throw damaged;

  const bool is_shared = form.is_shared && store.most_bytes;
  const auto key = [&] { return ChunkKey{input.path, input.size, input.mtime_ns, chunk.offset}; };
  if (is_shared && (shared = find_chunk(key())) && shared->bytes.size() == form.chunk_bytes)
    return lay_out(shared->bytes.data(), shared->shuffled, origin);

  Scratch *current = &bench.first, *other = &bench.second;
  size_t size = chunk.size;
  char* data = current->reserve(size);
  read(data, size, chunk.offset);
  bool shuffled = false;
  for (size_t i = form.filters.size(); i--;) {
    const int filter = form.filters[i];
    if (chunk.skipped_filters >> i & 1) continue;
    if (filter == kFletcher32) {
      if (size < 4 || !checksum_holds(data, size -= 4)) throw damaged;
    } else if (filter == kShuffle && i == 0) {
      shuffled = true;  // undone as the numbers are stored, which saves a pass
    } else {
      char* to = other->reserve(room);
      if (filter == kShuffle)
        unshuffle(data, size, form.decoder.width, to);
      else if (!form.libdeflate->inflate(data, size, to, room, size))
        throw damaged;
      data = to, std::swap(current, other);
    }
  }
  if (size != form.chunk_bytes) throw damaged;
  if (is_shared) offer_chunk(key(), data, size, shuffled);
  return lay_out(data, shuffled, origin);
}

}  // namespace sstclim
