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

// Rows lie far apart, which defeats the processor's own prefetching. So each vector of a tile
// fetches its share of the next tile while it works.
template <class Lanes>
struct PoolRows {
  const char* const* rows;
  size_t offset, ahead, ahead_bytes;

  SSTCLIM_INLINE void look_ahead(int r, int third) const {
    const size_t lines = ahead_bytes / 64, end = lines * (third + 1) / 3;
    for (size_t line = lines * third / 3; line < end; ++line)
      __builtin_prefetch(rows[r] + ahead + line * 64, 0, 2);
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
  const size_t share = tail.years * sizeof(Lanes), tile_bytes = share * kVectors;
  const size_t end = tiles.first + tiles.count;
  const auto tallies = reinterpret_cast<typename Lanes::Tally*>(space);
  const auto lists = reinterpret_cast<Lanes*>(tallies + tail.window);

  for (size_t tile = tiles.first; tile < end; ++tile) {
    for (size_t vector = 0; vector < kVectors; ++vector) {
      const size_t cell = tile * kTileCells + vector * Lanes::kCount;
      Memory memory{tallies, lists, tail.window, tail.keep, tiles.days, cell, tiles.stride};
      const PoolRows<Lanes> rows{tiles.rows, tile * tile_bytes + vector * sizeof(Lanes),
                                 (tile + 1) * tile_bytes + vector * share,
                                 tile + 1 < end ? share : 0};
      Slide<Lanes, SimdShape, Memory>(tail, memory).run(rows, tiles.row_count);
    }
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
