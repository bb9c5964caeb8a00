#include "results.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "tile.h"

namespace sstclim {
namespace {

size_t groups(size_t count, size_t each) { return (count + each - 1) / each; }

void write_all(const Target& target, const char* from, size_t bytes, int64_t offset) {
  if (target.memory) return void(memcpy(target.memory + offset, from, bytes));
  while (bytes) {
    const ssize_t put = pwrite(target.descriptor, from, bytes, offset);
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

}  // namespace

std::shared_ptr<Job> slide_job(const Simd& simd, bool exact, std::vector<std::string> tails,
                               std::vector<Run> runs, size_t tiles, size_t threads) {
  // Several tiles to an item let it prefetch. Few enough keep all threads busy, and an item so
  // short that a signal is answered soon, however long the lists.
  size_t space = 0;
  for (const auto& tail : tails) space = std::max(space, simd.workspace_bytes(tail.data(), exact));
  const size_t each = space > (1 << 20) ? 1 : std::clamp<size_t>(tiles / (2 * threads), 1, 8);
  const size_t per_run = groups(tiles, each);
  auto job = std::make_shared<Job>();
  job->items = per_run * runs.size();
  job->work = [=, &simd, tails = std::move(tails), runs = std::move(runs)](size_t item,
                                                                           Bench& bench) {
    const Run& run = runs[item / per_run];
    const size_t first = item % per_run * each;
    for (const auto& tail : tails)
      simd.slide({tail.data(), exact, run.rows.data(), int(run.rows.size()), first,
                  std::min(each, tiles - first), run.days.data(), tiles * kTileCells},
                 bench.first.reserve(space));
    return size_t(0);
  };
  return job;
}

std::shared_ptr<Job> average_job(const Simd& simd, std::vector<Mean> means, size_t tiles) {
  // Neighbouring days share most terms, which stay in the cache while the cells are few.
  static constexpr size_t kEach = 8;
  auto job = std::make_shared<Job>();
  job->items = groups(tiles, kEach);
  job->work = [&simd, tiles, means = std::move(means)](size_t item, Bench&) {
    for (const Mean& mean : means)
      simd.average({mean.terms.data(), mean.terms.size(), mean.result, mean.type}, item * kEach,
                   std::min(kEach, tiles - item * kEach));
    return size_t(0);
  };
  return job;
}

// One item a target: writers to one file would only queue for its lock.
std::shared_ptr<Job> write_job(std::vector<Target> targets) {
  auto job = std::make_shared<Job>();
  job->items = targets.size();
  job->work = [targets = std::move(targets)](size_t item, Bench&) {
    const Target& target = targets[item];
    size_t written = 0;
    for (const Patch& patch : target.patches) {
      const int64_t together = patch.stride == patch.bytes ? patch.rows : 1;
      for (int64_t row = 0; row < patch.rows; row += together)
        write_all(target, patch.from + row * patch.bytes, together * patch.bytes,
                  patch.offset + row * patch.stride);
      written += patch.rows * patch.bytes;
    }
    if (target.sync) sync(target);
    return written;
  };
  return job;
}

}  // namespace sstclim
