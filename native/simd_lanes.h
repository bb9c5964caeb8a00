// A vector register of cells, as 16-bit codes or as float64, in the compiler's vector types.
// Part of simd.cpp.

namespace sstclim {

#if defined(__AVX512BW__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

// For memory that is written now and read much later: it skips the cache, and the read that an
// ordinary store begins with. `to` is aligned to a vector. The team fences after each item.
SSTCLIM_INLINE void stream(void* to, const void* from, size_t bytes) {
#if defined(__AVX512BW__)
  for (size_t i = 0; i < bytes / 64; ++i)
    _mm512_stream_si512(static_cast<__m512i*>(to) + i,
                        _mm512_loadu_si512(static_cast<const __m512i*>(from) + i));
#elif defined(__AVX2__)
  for (size_t i = 0; i < bytes / 32; ++i)
    _mm256_stream_si256(static_cast<__m256i*>(to) + i,
                        _mm256_loadu_si256(static_cast<const __m256i*>(from) + i));
#elif defined(__SSE2__)
  for (size_t i = 0; i < bytes / 16; ++i)
    _mm_stream_si128(static_cast<__m128i*>(to) + i,
                     _mm_loadu_si128(static_cast<const __m128i*>(from) + i));
#else
  memcpy(to, from, bytes);
#endif
}

// Of the outcome of a comparison.
template <class Vector>
SSTCLIM_INLINE bool any_lane(Vector holds) {
#if defined(__AVX512BW__)
  return _mm512_test_epi64_mask(__m512i(holds), __m512i(holds));
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(__m256i(holds));
#elif defined(__SSE2__)
  return _mm_movemask_epi8(__m128i(holds));
#else
  const Vector none{};
  return memcmp(&holds, &none, sizeof none) != 0;
#endif
}

template <class Value>
constexpr Value kMissing = kMissingCode;
template <>
constexpr double kMissing<double> = -__builtin_inf();

template <class Value>
struct SimdAdder;

template <class Sum, int kCount>
struct alignas(kVectorBytes) SimdTally {
  Sum sums[kCount];
  int counts[kCount];
  SSTCLIM_INLINE Sum sum(int lane) const { return sums[lane]; }
  SSTCLIM_INLINE int count(int lane) const { return counts[lane]; }
};

template <class Value>
struct SimdLanes {
  static constexpr int kCount = kVectorBytes / sizeof(Value);
  static constexpr bool kInteger = sizeof(Value) == 2;
  typedef Value Vector __attribute__((vector_size(kVectorBytes)));
  typedef Vector Unaligned __attribute__((aligned(1)));
  using Adder = SimdAdder<Value>;
  using Tally = SimdTally<decltype(+Value()), kCount>;
  Vector cells;

  // Spelt out, since GCC copies a structure in 16-byte pieces, which stalls the next whole load.
  SimdLanes() = default;
  SSTCLIM_INLINE SimdLanes(Vector cells) : cells(cells) {}
  SSTCLIM_INLINE SimdLanes(const SimdLanes& other) : cells(other.cells) {}
  SSTCLIM_INLINE void operator=(const SimdLanes& other) { cells = other.cells; }

  static SSTCLIM_INLINE SimdLanes missing() { return {Vector{} + kMissing<Value>}; }
  static SSTCLIM_INLINE SimdLanes fetch(const SimdLanes* from) { return *from; }
  static SSTCLIM_INLINE double not_a_number() { return __builtin_nan(""); }
  static SSTCLIM_INLINE void emit(double* to, const double* values) {
    stream(to, values, kCount * sizeof(double));
  }
  SSTCLIM_INLINE bool any_present() const { return any_lane(cells != kMissing<Value>); }
  SSTCLIM_INLINE Value get(int lane) const { return cells[lane]; }
  SSTCLIM_INLINE void widen(double* to) const {
    Value values[kCount];
    *reinterpret_cast<Unaligned*>(values) = cells;
    for (int lane = 0; lane < kCount; ++lane) to[lane] = values[lane];
  }
  SSTCLIM_INLINE void set(int lane, Value value) { cells[lane] = value; }

  friend SSTCLIM_INLINE SimdLanes larger(SimdLanes a, SimdLanes b) {
    return {a.cells > b.cells ? a.cells : b.cells};
  }
  friend SSTCLIM_INLINE SimdLanes smaller(SimdLanes a, SimdLanes b) {
    return {a.cells < b.cells ? a.cells : b.cells};
  }
  friend SSTCLIM_INLINE SimdLanes mirrored(SimdLanes a) {
    const auto present = a.cells != kMissing<Value>;
    return {present ? -(present ? a.cells : Vector{}) : a.cells};  // never negates -32768
  }
};

#if defined(__AVX512BW__)
// Intel has one port for these minima and maxima, and a second that can find the one from the
// other.
SSTCLIM_INLINE void order(SimdLanes<int16_t>& high, SimdLanes<int16_t>& low) {
  const __m512i a = __m512i(high.cells), b = __m512i(low.cells), most = _mm512_max_epi16(a, b);
  high.cells = SimdLanes<int16_t>::Vector(most);
  low.cells =
      SimdLanes<int16_t>::Vector(_mm512_ternarylogic_epi32(a, b, most, 0x96));  // a ^ b ^ most
}
#endif

// Codes are counted from the missing one, so that it adds nothing, and added in pairs as 32-bit
// words, so that nothing is widened until the row is done.
template <>
struct SimdAdder<int16_t> {
  using Lanes = SimdLanes<int16_t>;
  typedef uint32_t Words __attribute__((vector_size(kVectorBytes)));
  Words wrapped{};  // the even lanes' sums, plus the odd lanes' times 2^16
  Words odd{};
  Lanes::Vector present{};

  SSTCLIM_INLINE void add(Lanes lanes) {
    const Words above_missing = Words(lanes.cells) ^ 0x80008000u;
    wrapped += above_missing;
    odd += above_missing >> 16;
    present += smaller(lanes, {Lanes::Vector{} + int16_t(kMissingCode + 1)}).cells & 1;
  }
  SSTCLIM_INLINE operator Lanes::Tally() const {
    const Words even = wrapped - (odd << 16);
    typedef int Wide __attribute__((vector_size(2 * kVectorBytes)));
    typedef uint64_t Pairs __attribute__((vector_size(2 * kVectorBytes)));
    const Pairs pairs = __builtin_convertvector(even, Pairs) | __builtin_convertvector(odd, Pairs)
                                                                   << 32;
    const Wide counts = __builtin_convertvector(present, Wide), sums = Wide(pairs) - (counts << 15);
    Lanes::Tally tally;
    memcpy(tally.sums, &sums, sizeof sums), memcpy(tally.counts, &counts, sizeof counts);
    return tally;
  }
};

template <>
struct SimdAdder<double> {
  using Lanes = SimdLanes<double>;
  Lanes::Vector total{}, present{};

  SSTCLIM_INLINE void add(Lanes lanes) {
    const auto is_present = lanes.cells != kMissing<double>;
    total += is_present ? lanes.cells : Lanes::Vector{};
    present += is_present ? Lanes::Vector{} + 1 : Lanes::Vector{};
  }
  SSTCLIM_INLINE operator Lanes::Tally() const {
    Lanes::Tally tally;
    for (int lane = 0; lane < Lanes::kCount; ++lane)
      tally.sums[lane] = total[lane], tally.counts[lane] = int(present[lane]);
    return tally;
  }
};

}  // namespace sstclim
