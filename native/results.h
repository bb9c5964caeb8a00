// The jobs that make results, average them and write them out.
#pragma once

#include <cstdint>

#include "simd.h"
#include "team.h"

namespace sstclim {

// Consecutive pool rows, and the days of the windows that they hold.
struct Run {
  std::vector<const char*> rows;
  std::vector<double*> days;
};

struct Mean {
  std::vector<const double*> terms;
  char* result;
  char type;
};

// `rows` pieces of `bytes`, one after another at `from`, which go `stride` apart.
struct Patch {
  const char* from;
  int64_t offset, bytes, rows, stride;
};

// An open file, or else memory.
struct Target {
  std::string path;
  int descriptor;
  char* memory;
  std::vector<Patch> patches;
  bool sync;
};

std::shared_ptr<Job> slide_job(const Simd& simd, bool exact, std::vector<std::string> tails,
                               std::vector<Run> runs, size_t tiles, size_t threads);
std::shared_ptr<Job> average_job(const Simd& simd, std::vector<Mean> means, size_t tiles);
std::shared_ptr<Job> write_job(std::vector<Target> targets);

}  // namespace sstclim
