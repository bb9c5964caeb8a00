// The job that writes results into files or arrays.
#pragma once

#include <cstdint>

#include "team.h"

namespace sstclim {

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

// Up to `writers` threads share a file, where its file system lets them work at once.
std::shared_ptr<Job> write_job(std::vector<Target> targets, size_t writers);

// Has a file on tmpfs take its pages now, which is three quarters of the work of writing them.
// Gives false on any other file system, or if there is no room.
bool reserve_pages(int descriptor, int64_t offset, int64_t bytes);

}  // namespace sstclim
