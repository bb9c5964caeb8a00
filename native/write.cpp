#include "write.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/vfs.h>
#endif

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

namespace sstclim {
namespace {

constexpr int64_t kLeastSharedBytes = 256 << 10;  // of a patch, which must be unbroken

#ifdef __linux__
constexpr unsigned kTmpfs = 0x01021994, kLustre = 0x0bd00bd0, kGpfs = 0x47504653;

// Gives 0 if it cannot be told.
unsigned file_system_of(int descriptor) {
  struct statfs system;
  return fstatfs(descriptor, &system) ? 0 : unsigned(system.f_type);
}
#endif

// How several threads can write to one file. On most file systems they would queue for its lock.
enum class Sharing { kNone, kByWriting, kByMapping };

Sharing sharing_of(const Target& target) {
  for (const Patch& patch : target.patches)
    if (patch.stride != patch.bytes || patch.rows * patch.bytes < kLeastSharedBytes)
      return Sharing::kNone;
#ifdef __linux__
  if (target.patches.size() > 1 && !target.memory) {
    const unsigned system = file_system_of(target.descriptor);
    if (system == kTmpfs) return Sharing::kByMapping;
    if (system == kLustre || system == kGpfs) return Sharing::kByWriting;
  }
#endif
  return Sharing::kNone;
}

// Returns false unless the pages could be had beforehand: a full disk must not raise SIGBUS.
bool write_mapped(const Target& target, const Patch& patch) {
  constexpr int kPopulateForWriting = 23;  // since Linux 5.14
  const size_t before = patch.offset % sysconf(_SC_PAGESIZE), bytes = patch.rows * patch.bytes;
  struct stat status;
  if (fstat(target.descriptor, &status) || status.st_size < patch.offset + int64_t(bytes))
    return false;
  void* pages = mmap(nullptr, before + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, target.descriptor,
                     patch.offset - before);
  if (pages == MAP_FAILED) return false;
  const bool is_there = !madvise(pages, before + bytes, kPopulateForWriting);
  if (is_there) memcpy(static_cast<char*>(pages) + before, patch.from, bytes);
  munmap(pages, before + bytes);
  return is_there;
}

void write_all(const Target& target, const char* from, size_t bytes, int64_t offset) {
  if (target.memory) return void(memcpy(target.memory + offset, from, bytes));
  while (bytes) {
    const ssize_t put = pwrite(target.descriptor, from, std::min(bytes, kMostBytesACall), offset);
    if (put > 0)
      from += put, offset += put, bytes -= put;
    else if (put == 0 || errno != EINTR)
      throw Failure{"unwritable", target.path, double(put ? errno : ENOSPC)};
  }
}

void sync(const Target& target) {
#ifdef __APPLE__
  const int failed = fsync(target.descriptor);
#else
  const int failed = fdatasync(target.descriptor);
#endif
  // EINVAL: a file system with nothing to flush.
  if (failed && errno != EINVAL) throw Failure{"unwritable", target.path, double(errno)};
}

void write_patch(const Target& target, const Patch& patch) {
  const int64_t together = patch.stride == patch.bytes ? patch.rows : 1;
  for (int64_t row = 0; row < patch.rows; row += together)
    write_all(target, patch.from + row * patch.bytes, together * patch.bytes,
              patch.offset + row * patch.stride);
}

// One thread's turn at a target. It takes the next patch until none is left.
struct Turn {
  size_t target;
  bool maps;
  std::shared_ptr<std::atomic<size_t>> next_patch;
};

}  // namespace

bool reserve_pages(int descriptor, int64_t offset, int64_t bytes) {
#ifdef __linux__
  return file_system_of(descriptor) == kTmpfs &&
         !fallocate(descriptor, FALLOC_FL_KEEP_SIZE, offset, bytes);
#else
  return false;
#endif
}

std::shared_ptr<Job> write_job(std::vector<Target> targets, size_t writers) {
  std::vector<Turn> turns;
  for (size_t at = 0; at < targets.size(); ++at) {
    const bool may_share = writers > targets.size() && !targets[at].sync;
    const Sharing sharing = may_share ? sharing_of(targets[at]) : Sharing::kNone;
    const auto next_patch = std::make_shared<std::atomic<size_t>>(0);
    // A mapping costs twice the work of a write, so the first thread writes.
    for (size_t turn = 0; turn < (sharing == Sharing::kNone ? 1 : writers); ++turn)
      turns.push_back({at, turn && sharing == Sharing::kByMapping, next_patch});
  }
  auto job = std::make_shared<Job>();
  job->items = turns.size();
  job->work = [targets = std::move(targets), turns = std::move(turns)](size_t item, Bench&) {
    const Turn& turn = turns[item];
    const Target& target = targets[turn.target];
    size_t written = 0;
    for (size_t at; (at = (*turn.next_patch)++) < target.patches.size();) {
      const Patch& patch = target.patches[at];
      if (!turn.maps || !write_mapped(target, patch)) write_patch(target, patch);
      written += patch.rows * patch.bytes;
    }
    if (target.sync) sync(target);
    return written;
  };
  return job;
}

}  // namespace sstclim
