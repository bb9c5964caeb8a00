// Sorting lists of any length with networks of a few fixed lengths, which work in registers.
// A network applied from a table costs five times the instructions. Part of simd.cpp.

namespace sstclim {

constexpr int kLongestNetwork = 32;

struct Network {
  Comparator comparators[kLongestNetwork * 6] = {};
  int length = 0;

  // Places from `size` on stand for missing values, which never move.
  constexpr void add(int larger, int smaller, int size) {
    if (smaller < size) comparators[length++] = {larger, smaller};
  }
  constexpr void merge_halves(int first, int count, int step, int size) {
    if (2 * step >= count) return add(first, first + step, size);
    merge_halves(first, count, 2 * step, size);
    merge_halves(first + step, count, 2 * step, size);
    for (int i = first + step; i + step < first + count; i += 2 * step) add(i, i + step, size);
  }
  // Batcher's odd-even merge sort, depth first so that few values are in use at a time.
  constexpr Network& sort(int first, int count, int size) {
    if (count == 1) return *this;
    sort(first, count / 2, size).sort(first + count / 2, count / 2, size);
    merge_halves(first, count, 1, size);
    return *this;
  }
  constexpr Network& sort_bitonic(int first, int count) {
    if (count == 1) return *this;
    for (int i = first; i < first + count / 2; ++i) add(i, i + count / 2, kLongestNetwork);
    return sort_bitonic(first, count / 2).sort_bitonic(first + count / 2, count / 2);
  }
};

template <int kSize>
constexpr Network kSorter = Network().sort(0, kLongestNetwork, kSize);
template <int kSize>
constexpr Network kBitonic = Network().sort_bitonic(0, kSize);

template <const Network& kNetwork, class Lanes, int... kAt>
SSTCLIM_INLINE void apply(Lanes* list, std::integer_sequence<int, kAt...>) {
  (order(list[kNetwork.comparators[kAt].larger], list[kNetwork.comparators[kAt].smaller]), ...);
}

// To every `step`th value of a list. The last `absent` of them, at most three, are not there.
template <const Network& kNetwork, int kSize, class Lanes>
__attribute__((noinline)) void in_registers(Lanes* list, int step = 1, int absent = 0) {
  Lanes held[kSize];
#pragma GCC unroll 32
  for (int i = 0; i < kSize; ++i)
    held[i] = i + 3 < kSize || i + absent < kSize ? list[i * step] : Lanes::missing();
  apply<kNetwork>(held, std::make_integer_sequence<int, kNetwork.length>());
#pragma GCC unroll 32
  for (int i = 0; i < kSize; ++i)
    if (i + 3 < kSize || i + absent < kSize) list[i * step] = held[i];
}

// `count` is a power of two.
template <class Lanes>
void sort_bitonic(Lanes* list, int count) {
  switch (count) {
    case 1:
      return;
    case 2:
      return order(list[0], list[1]);
    case 4:
      return in_registers<kBitonic<4>, 4>(list);
    case 8:
      return in_registers<kBitonic<8>, 8>(list);
    case 16:
      return in_registers<kBitonic<16>, 16>(list);
    case 32:
      return in_registers<kBitonic<32>, 32>(list);
  }
  const int quarter = count / 4;
  for (int i = 0; i < quarter; ++i) in_registers<kBitonic<4>, 4>(list + i, quarter);
  for (int i = 0; i < count; i += quarter) sort_bitonic(list + i, quarter);
}

// Values that first fall and then rise, as if infinities stood in front to make up a power of two.
template <class Lanes>
SSTCLIM_INLINE void sort_any_valley(Lanes* list, int count) {
  while (count) {
    const int whole = 1 << (31 - __builtin_clz(count));
    count -= whole;
    for (int i = 0; i < count; ++i) order(list[i], list[i + whole]);
    sort_bitonic(list + count, whole);
  }
}

template <class Lanes, int kSize = kLongestNetwork>
SSTCLIM_INLINE void sort_few(Lanes* list, int count) {
  if constexpr (kSize > 4) {
    if (count <= kSize - 4) return sort_few<Lanes, kSize - 4>(list, count);
  }
  in_registers<kSorter<kSize>, kSize>(list, 1, kSize - count);
}

template <class Lanes>
void sort_any(Lanes* list, int count) {
  if (count <= kLongestNetwork) return sort_few(list, count);
  const int front = 1 << (31 - __builtin_clz(count - 1));
  sort_any(list, front), sort_any(list + front, count - front);
  for (int i = front, j = count - 1; i < j; ++i, --j) {
    const Lanes held = list[i];
    list[i] = list[j], list[j] = held;
  }
  sort_any_valley(list, count);
}

struct SimdShape {
  int years, window, keep;

  SSTCLIM_INLINE explicit SimdShape(const Tail& t)
      : years(t.years), window(t.window), keep(t.keep) {}
  template <class Lanes>
  SSTCLIM_INLINE void sort_row(Lanes* list) const {
    sort_any(list, years);
  }
  template <class Lanes>
  SSTCLIM_INLINE void sort_valley(Lanes* list) const {
    sort_any_valley(list, keep);
  }
};

}  // namespace sstclim
