// The device kernel: each thread takes one or two cells and slides the window down all their rows.
//
// Compiled at run time (hipRTC or NVRTC) or ahead of time (hipcc, nvcc -x cu), as C++11.
// Its macros:
//   SSTCLIM_EXACT     1 for float64 samples, 0 for 16-bit codes
//   SSTCLIM_BLOCK     the threads in a block, a power of two: part of a tile, or one, or several
//   SSTCLIM_INFLATING 1 if the inflater runs on the same device at the same time
//   SSTCLIM_KEEP      if defined, with SSTCLIM_YEARS, SSTCLIM_WINDOW, SSTCLIM_ROW_NETWORK and
//                     SSTCLIM_VALLEY_NETWORK: the working lists are registers. Otherwise they lie
//                     in the workspace, and sizes and networks are read from the Tail.
// The suffix lists lie in the workspace, which the host allocates: the kernel needs no private
// memory, so its footprint is known and bounded.

#include "device.h"

#define SSTCLIM_ROLLED _Pragma("unroll 1")
#ifdef SSTCLIM_KEEP
#define SSTCLIM_UNROLL _Pragma("unroll")
#else
#define SSTCLIM_UNROLL
#endif

#include "tail.h"
#include "device_lanes.h"
#include "window.h"

namespace sstclim {

#if SSTCLIM_EXACT
using Lanes = ExactCell;
#else
using Lanes = CodePair;
#endif
constexpr int kTileThreads = kTileCells / Lanes::kCount;
// A group is the threads that share both a tile and a block.
constexpr int kThreads = SSTCLIM_BLOCK < kTileThreads ? SSTCLIM_BLOCK : kTileThreads;
constexpr int kGroupsABlock = SSTCLIM_BLOCK / kThreads, kGroupsATile = kTileThreads / kThreads;

SSTCLIM_INLINE unsigned group_in_block() { return kGroupsABlock > 1 ? threadIdx.x / kThreads : 0; }
SSTCLIM_INLINE unsigned thread_in_group() { return threadIdx.x - group_in_block() * kThreads; }

// One thread's list among its group's, interleaved so that neighbours' accesses coalesce.
struct StoredList {
  Lanes* first;
  SSTCLIM_INLINE Lanes& operator[](int i) const { return first[Index(i) * kThreads]; }
};

struct Results {
  double* first;
  Index stride;
  int fields;
  SSTCLIM_INLINE double* field(int day, int index) const {
    return first + (Index(day) * fields + index) * stride;
  }
};

// A group's share of the workspace: `window` tallies, `window` slots, then any working lists.
struct Stored : Results {
  Lanes::Tally* tallies;
  Lanes* lists;
  int window, keep;

  SSTCLIM_INLINE Stored(Results results, char* share, int window, int keep)
      : Results(results),
        tallies(reinterpret_cast<Lanes::Tally*>(share) + thread_in_group()),
        lists(reinterpret_cast<Lanes*>(share + sizeof(Lanes::Tally) * kThreads * window) +
              thread_in_group()),
        window(window),
        keep(keep) {}
  SSTCLIM_INLINE Lanes::Tally& tally(int j) const { return tallies[j * kThreads]; }
  SSTCLIM_INLINE StoredList slot(int j) const { return {lists + Index(j) * keep * kThreads}; }
};

#ifdef SSTCLIM_KEEP

struct Shape {
  static constexpr int years = SSTCLIM_YEARS, window = SSTCLIM_WINDOW, keep = SSTCLIM_KEEP;

  SSTCLIM_INLINE explicit Shape(const Tail&) {}
#define SSTCLIM_ORDER(larger, smaller) order(list[larger], list[smaller]);
  SSTCLIM_INLINE void sort_row(Lanes* list) const {
      SSTCLIM_ROW_NETWORK(SSTCLIM_ORDER)} SSTCLIM_INLINE void sort_valley(Lanes* list) const {
    SSTCLIM_VALLEY_NETWORK(SSTCLIM_ORDER)
  }
};

struct Memory : Stored {
  Lanes *top_registers, *spare_registers;

  SSTCLIM_INLINE Memory(Stored stored, Lanes* top, Lanes* spare)
      : Stored(stored), top_registers(top), spare_registers(spare) {}
#if SSTCLIM_NVIDIA && !SSTCLIM_INFLATING
  // The resident blocks' lists overflow the second-level cache. With some of them in shared
  // memory, the rest nearly fit. A gfx906 has too little to spare any. Beside the inflater, which
  // holds it for a tenth of a second at a time, a block would have to wait for it.
  SSTCLIM_INLINE StoredList slot(int j) const {
    constexpr int kSlot = Shape::keep * kThreads;
    constexpr int kRoom = (44 << 10) / sizeof(Lanes) / kSlot / kGroupsABlock;
    constexpr int kNear = kRoom < Shape::window ? kRoom : Shape::window;
    __shared__ Lanes near[kGroupsABlock][kNear ? kNear * kSlot : 1];
    return {(j < kNear ? near[group_in_block()] + thread_in_group() : lists) + j * kSlot};
  }
#endif
  SSTCLIM_INLINE Lanes* top() const { return top_registers; }
  SSTCLIM_INLINE Lanes* spare() const { return spare_registers; }
  // A run-time index would drive the registers into private memory.
  SSTCLIM_INLINE StoredList indexable(const Lanes* list, int free_slot) const {
    const StoredList stored = slot(free_slot);
    SSTCLIM_UNROLL
    for (int i = 0; i < Shape::keep; ++i) stored[i] = list[i];
    return stored;
  }
};

#else

// A comparator network applied from its table: any size, no compilation.
template <class List>
SSTCLIM_INLINE void apply_network(const Comparator* network, int length, List list) {
  for (int i = 0; i < length; ++i) order(list[network[i].larger], list[network[i].smaller]);
}

struct Shape {
  int years, window, keep;
  const Tail* tail;

  SSTCLIM_INLINE explicit Shape(const Tail& t)
      : years(t.years), window(t.window), keep(t.keep), tail(&t) {}
  template <class List>
  SSTCLIM_INLINE void sort_row(List list) const {
    apply_network(row_network(*tail), tail->row_comparators, list);
  }
  template <class List>
  SSTCLIM_INLINE void sort_valley(List list) const {
    apply_network(valley_network(*tail), tail->valley_comparators, list);
  }
};

struct Memory : Stored {
  SSTCLIM_INLINE explicit Memory(Stored stored) : Stored(stored) {}
  SSTCLIM_INLINE StoredList top() const { return slot(window); }
  SSTCLIM_INLINE StoredList spare() const { return slot(window + 1); }
  SSTCLIM_INLINE StoredList indexable(StoredList list, int) const { return list; }
};

#endif

struct Rows {
  const Lanes* first;
  Index stride;
  SSTCLIM_INLINE void look_ahead(int, int) const {}
  SSTCLIM_INLINE const Lanes* operator()(int r) const { return first + r * stride; }
};

}  // namespace sstclim

// pool [rows][tiles][years][kTileCells]; results [day][field][tiles * kTileCells].
extern "C" __global__ void __launch_bounds__(SSTCLIM_BLOCK)
    slide_window(const sstclim::Tail* __restrict__ tail, const sstclim::Lanes* __restrict__ pool,
                 double* __restrict__ results, char* __restrict__ workspace,
                 long long workspace_per_tile, long long tiles, long long rows) {
  using namespace sstclim;
  const Shape shape(*tail);
  const Index group = Index(blockIdx.x) * kGroupsABlock + group_in_block();
  const Index tile = group / kGroupsATile, tile_lanes = Index(shape.years) * kTileThreads;
  if (kGroupsABlock > 1 && tile >= tiles) return;
  const unsigned lane = group % kGroupsATile * kThreads + thread_in_group();
  const Results mine{results + tile * kTileCells + lane * Lanes::kCount, tiles * kTileCells,
                     tail->fields};
  char* share = workspace + group * (workspace_per_tile / kGroupsATile);
  const Stored stored(mine, share, shape.window, shape.keep);
#ifdef SSTCLIM_KEEP
  Lanes top[Shape::keep], spare[Shape::years > Shape::keep ? Shape::years : Shape::keep];
  Memory memory{stored, top, spare};
#else
  Memory memory{stored};
#endif
  Slide<Lanes, Shape, Memory>(*tail, memory)
      .run(Rows{pool + tile * tile_lanes + lane, tiles * tile_lanes}, int(rows));
}
