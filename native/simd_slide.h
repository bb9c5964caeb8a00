// The window algorithm on a processor: a vector of cells at a time, its lists in the first-level
// cache. Part of simd.cpp.

namespace sstclim {

template <class Lanes>
struct Workspace {
  using Tally = typename Lanes::Tally;
  Tally* tallies;
  Lanes* lists;  // `window` slots, top, spare
  int window, keep;
  double* const* days;
  size_t cell, stride;

  static size_t bytes(const Tail& tail) {
    const size_t lanes = size_t(tail.window + 2) * tail.keep + tail.years;
    return tail.window * sizeof(Tally) + lanes * sizeof(Lanes);
  }
  SSTCLIM_INLINE Tally& tally(int j) const { return tallies[j]; }
  SSTCLIM_INLINE Lanes* slot(int j) const { return lists + size_t(j) * keep; }
  SSTCLIM_INLINE Lanes* top() const { return slot(window); }
  SSTCLIM_INLINE Lanes* spare() const { return slot(window + 1); }
  SSTCLIM_INLINE Lanes* indexable(Lanes* list, int) const { return list; }
  SSTCLIM_INLINE double* field(int day, int index) const {
    return days[day] + index * stride + cell;
  }
};

// Rows lie far apart, which defeats the processor's own prefetching. So a vector fetches its years
// a few rows ahead, and at its end the first rows of the next. A whole tile ahead would not stay in
// the second-level cache that two threads share.
template <class Lanes>
struct PoolRows {
  static constexpr int kAhead = 4;
  static constexpr size_t kYearBytes = kTileCells / Lanes::kCount * sizeof(Lanes);
  const char* const* rows;
  int count, years;
  size_t offset, next_offset;

  SSTCLIM_INLINE void look_ahead(int r, int third) const {
    const bool wraps = r + kAhead >= count;
    const size_t at = wraps ? next_offset : offset;
    if (at % 64) return;  // the vector before has fetched these lines
    const char* first = rows[wraps ? (r + kAhead) % count : r + kAhead] + at;
    for (int y = years * third / 3, end = years * (third + 1) / 3; y < end; ++y)
      __builtin_prefetch(first + y * kYearBytes, 0, 2);
  }
  SSTCLIM_INLINE const Lanes* operator()(int r) const {
    return reinterpret_cast<const Lanes*>(rows[r] + offset);
  }
};

template <class Lanes>
void slide_tiles(const Tiles& tiles, char* space) {
  using Memory = Workspace<Lanes>;
  constexpr size_t kVectors = kTileCells / Lanes::kCount;
  const Tail& tail = *static_cast<const Tail*>(tiles.tail);
  const auto tallies = reinterpret_cast<typename Lanes::Tally*>(space);
  const auto lists = reinterpret_cast<Lanes*>(tallies + tail.window);
  const auto offset = [&](size_t vector) {
    return (vector / kVectors * kVectors * tail.years + vector % kVectors) * sizeof(Lanes);
  };

  const size_t end = (tiles.first + tiles.count) * kVectors;
  for (size_t vector = tiles.first * kVectors; vector < end; ++vector) {
    const size_t cell = vector * Lanes::kCount, next = vector + 1 < end ? vector + 1 : vector;
    Memory memory{tallies, lists, tail.window, tail.keep, tiles.days, cell, tiles.stride};
    const PoolRows<Lanes> rows{tiles.rows, tiles.row_count, tail.years, offset(vector),
                               offset(next)};
    Slide<Lanes, SimdShape, Memory>(tail, memory).run(rows, tiles.row_count);
  }
}

size_t workspace_bytes(const void* tail, bool exact) {
  const Tail& t = *static_cast<const Tail*>(tail);
  return exact ? Workspace<SimdLanes<double>>::bytes(t) : Workspace<SimdLanes<int16_t>>::bytes(t);
}

void slide(const Tiles& tiles, char* workspace) {
  (tiles.exact ? slide_tiles<SimdLanes<double>> : slide_tiles<SimdLanes<int16_t>>)(tiles,
                                                                                   workspace);
}

}  // namespace sstclim
