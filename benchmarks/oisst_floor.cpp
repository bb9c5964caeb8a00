// What any program must do with a compressed archive, and nothing else:
//   inflate THREADS BYTES LIBDEFLATE CHUNKS   read and inflate each chunk once
//   write THREADS BYTES FILE                  write that many bytes to one file
// CHUNKS has a line "offset size path" for each chunk, which must inflate to BYTES.
//
// The `deflate` package's libdeflate loads only into a Python process, so this is a library that
// Python calls. It prints its own time, which leaves that Python's start-up out.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "../native/libdeflate.h"

namespace {

[[noreturn]] void fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(1);
}

template <class Task>
void on_threads(int threads, size_t tasks, Task task) {
  std::atomic<size_t> next{0};
  std::vector<std::thread> team;
  while (threads-- > 0)
    team.emplace_back([&] {
      for (size_t mine = next++; mine < tasks; mine = next++) task(mine);
    });
  for (std::thread& thread : team) thread.join();
}

struct Chunk {
  off_t offset;
  ssize_t size;
  std::string path;
};

void inflate_chunks(int threads, const std::string& library, const std::string& list,
                    size_t bytes) {
  const sstclim::Libdeflate libdeflate(library);
  std::vector<Chunk> chunks;
  std::ifstream lines(list);
  for (Chunk c; std::getline(lines >> c.offset >> c.size >> std::ws, c.path);) chunks.push_back(c);
  if (chunks.empty()) fail(list + " lists no chunks.");

  on_threads(threads, chunks.size(), [&](size_t i) {
    const Chunk& chunk = chunks[i];
    thread_local std::vector<char> stored, inflated(bytes);
    stored.resize(std::max<size_t>(stored.size(), chunk.size));
    const int file = open(chunk.path.c_str(), O_RDONLY);
    size_t size = 0;
    if (pread(file, stored.data(), chunk.size, chunk.offset) != chunk.size ||
        !libdeflate.inflate(stored.data(), chunk.size, inflated.data(), bytes, size) ||
        size != bytes)
      fail(chunk.path + " is damaged. Delete the archive to have it written anew.");
    close(file);
  });
}

void write_bytes(int threads, const std::string& path, size_t bytes) {
  const std::vector<char> piece(4 << 20, 1);
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  on_threads(threads, (bytes + piece.size() - 1) / piece.size(), [&](size_t i) {
    const size_t at = i * piece.size(), count = std::min(piece.size(), bytes - at);
    if (pwrite(file, piece.data(), count, at) != ssize_t(count))
      fail("Cannot write " + path + ". Check the free space.");
  });
  close(file);
}

}  // namespace

extern "C" void run(int argc, const char** argv) try {
  const std::vector<std::string> args(argv, argv + argc);
  const int threads = std::stoi(args.at(1));
  const size_t bytes = std::stoull(args.at(2));
  const auto start = std::chrono::steady_clock::now();
  if (args[0] == "inflate")
    inflate_chunks(threads, args.at(3), args.at(4), bytes);
  else
    write_bytes(threads, args.at(3), bytes);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("%.6f\n", taken.count());
} catch (const std::exception& error) {
  fail(error.what());
}
