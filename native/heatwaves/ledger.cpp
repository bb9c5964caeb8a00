#include "ledger.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "../team.h"

namespace sstclim {
namespace {

template <class Move>
void move_all(Move move, int descriptor, const std::string& path, void* data, size_t bytes,
              size_t offset) {
  for (char* at = static_cast<char*>(data); bytes;) {
    const ssize_t moved = move(descriptor, at, bytes, offset);
    if (moved > 0)
      at += moved, offset += moved, bytes -= moved;
    else if (moved == 0 || errno != EINTR)
      throw Failure{"unwritable", path, double(moved ? errno : EIO)};
  }
}

}  // namespace

size_t Ledger::extend(int32_t first_cell, size_t cells) {
  const size_t first = parcels.size();
  for (size_t at = 0; at < cells; at += kParcelCells) parcels.push_back({int32_t(first_cell + at)});
  return first;
}

void Ledger::add(size_t index, const Event& event) {
  Parcel& parcel = parcels.at(index);
  ++parcel.by_cell.at(event.cell - parcel.first_cell), ++parcel.count;
  parcel.open.reserve(kPageEvents);
  parcel.open.push_back(event);
  if (parcel.open.size() == kPageEvents) put_away(parcel);
}

void Ledger::seal(size_t index) {
  Parcel& parcel = parcels.at(index);
  if (!parcel.open.empty()) put_away(parcel);
  parcel.open = std::vector<Event>();
}

void Ledger::put_away(Parcel& parcel) {
  const size_t bytes = parcel.open.size() * sizeof(Event);
  Page page{false, memory_used.fetch_add(bytes), parcel.open.size()};
  if (page.offset + bytes <= memory_bytes) {
    memcpy(memory + page.offset, parcel.open.data(), bytes);
  } else {
    page.in_file = true, page.offset = file_used.fetch_add(bytes);
    move_all(pwrite, descriptor, path, parcel.open.data(), bytes, page.offset);
  }
  parcel.pages.push_back(page);
  parcel.open.clear();
}

// A counting sort by cell, which keeps each cell's order of time.
void Ledger::sort(size_t index, Event* to) const {
  const Parcel& parcel = parcels.at(index);
  Event* places[kParcelCells];
  for (size_t cell = 0; cell < kParcelCells; to += parcel.by_cell[cell++]) places[cell] = to;
  const auto deal = [&](const Event* events, size_t count) {
    for (size_t i = 0; i < count; ++i) *places[events[i].cell - parcel.first_cell]++ = events[i];
  };
  std::vector<Event> read(kPageEvents);
  for (const Page& page : parcel.pages) {
    if (page.in_file)
      move_all(pread, descriptor, path, read.data(), page.events * sizeof(Event), page.offset);
    deal(page.in_file ? read.data() : reinterpret_cast<const Event*>(memory + page.offset),
         page.events);
  }
  deal(parcel.open.data(), parcel.open.size());
}

}  // namespace sstclim
