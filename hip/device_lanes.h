// What one device thread holds: two cells as a packed pair of 16-bit codes, or one float64 cell.
// Threads never talk to each other, so nothing here depends on the width of a wavefront.

#ifndef SSTCLIM_DEVICE_LANES_H
#define SSTCLIM_DEVICE_LANES_H

namespace sstclim {

// The pool is read once and the results are written once: keep both out of the cache, which the
// suffix lists need.
#if defined(__CUDA_ARCH__) && !defined(__HIP__)
#define SSTCLIM_NVIDIA 1
template <class T>
SSTCLIM_INLINE T read_once(const T* from) {
  return __ldcs(from);
}
SSTCLIM_INLINE void write_once(double* to, double value) { __stcs(to, value); }
#elif defined(__HIP_DEVICE_COMPILE__)
template <class T>
SSTCLIM_INLINE T read_once(const T* from) {
  return __builtin_nontemporal_load(from);
}
SSTCLIM_INLINE void write_once(double* to, double value) { __builtin_nontemporal_store(value, to); }
#else
template <class T>
SSTCLIM_INLINE T read_once(const T* from) {
  return *from;
}
SSTCLIM_INLINE void write_once(double* to, double value) { *to = value; }
#endif

#if SSTCLIM_NVIDIA
SSTCLIM_INLINE unsigned pair_max(unsigned a, unsigned b) { return __vmaxs2(a, b); }
SSTCLIM_INLINE unsigned pair_min(unsigned a, unsigned b) { return __vmins2(a, b); }
#else
typedef short ShortPair __attribute__((vector_size(4)));
#if defined(__clang__) && __clang_major__ >= 14  // v_pk_max_i16 and v_pk_min_i16 on gfx9
SSTCLIM_INLINE ShortPair packed_max(ShortPair a, ShortPair b) {
  return __builtin_elementwise_max(a, b);
}
SSTCLIM_INLINE ShortPair packed_min(ShortPair a, ShortPair b) {
  return __builtin_elementwise_min(a, b);
}
#else
SSTCLIM_INLINE ShortPair packed_max(ShortPair a, ShortPair b) { return a > b ? a : b; }
SSTCLIM_INLINE ShortPair packed_min(ShortPair a, ShortPair b) { return a < b ? a : b; }
#endif
SSTCLIM_INLINE unsigned pair_max(unsigned a, unsigned b) {
  return unsigned(packed_max(ShortPair(a), ShortPair(b)));
}
SSTCLIM_INLINE unsigned pair_min(unsigned a, unsigned b) {
  return unsigned(packed_min(ShortPair(a), ShortPair(b)));
}
#endif

struct CodePair {
  static constexpr int kCount = 2;
  static constexpr bool kInteger = true;
  static constexpr unsigned kBothMissing = 0x80008000u, kBothOne = 0x00010001u;
  unsigned bits;

  static SSTCLIM_INLINE CodePair missing() { return {kBothMissing}; }
  static SSTCLIM_INLINE CodePair fetch(const CodePair* from) { return {read_once(&from->bits)}; }
  static SSTCLIM_INLINE double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }
  static SSTCLIM_INLINE void emit(double* to, const double* values) {
#if SSTCLIM_NVIDIA
    __stcs(reinterpret_cast<double2*>(to), make_double2(values[0], values[1]));
#else
    write_once(to, values[0]), write_once(to + 1, values[1]);
#endif
  }
  SSTCLIM_INLINE bool any_present() const { return bits != kBothMissing; }
  SSTCLIM_INLINE int get(int lane) const { return short(bits >> 16 * lane); }
  SSTCLIM_INLINE void widen(double* to) const { to[0] = get(0), to[1] = get(1); }
  SSTCLIM_INLINE void set(int lane, int code) {  // lane 0 first
    bits = lane ? bits | unsigned(code) << 16 : unsigned(code) & 0xffffu;
  }

  // Counted from the missing code, so that a missing sample adds nothing and needs no test.
  struct alignas(16) Tally {
    unsigned wrapped = 0;  // of whole words: the low lane's sum, plus the high lane's times 2^16
    unsigned high = 0;
    unsigned counts = 0;  // one in each half

    SSTCLIM_INLINE void add(CodePair pair) {
      const unsigned above_missing = pair.bits ^ kBothMissing;
      wrapped += above_missing;
      high += above_missing >> 16;
      counts += pair_min(pair.bits, kBothMissing | kBothOne) & kBothOne;
#ifdef __AMDGCN__
      // Adds here and now. Left to reorder the sums, the compiler holds all their terms at once.
      asm("" : "+v"(wrapped), "+v"(high), "+v"(counts));
#endif
    }
    SSTCLIM_INLINE int count(int lane) const { return counts >> 16 * lane & 0xffffu; }
    SSTCLIM_INLINE int sum(int lane) const {
      return int(lane ? high : wrapped - (high << 16)) + count(lane) * kMissingCode;
    }
  };
  using Adder = Tally;
};

SSTCLIM_INLINE CodePair larger(CodePair a, CodePair b) { return {pair_max(a.bits, b.bits)}; }
SSTCLIM_INLINE CodePair smaller(CodePair a, CodePair b) { return {pair_min(a.bits, b.bits)}; }
// In 16 bits the missing code is its own negative.
SSTCLIM_INLINE CodePair mirrored(CodePair a) {
  return {((0u - a.bits) & 0xffffu) | (0u - (a.bits & 0xffff0000u))};
}

struct ExactCell {
  static constexpr int kCount = 1;
  static constexpr bool kInteger = false;
  double value;

  static SSTCLIM_INLINE ExactCell missing() {
    return {-__longlong_as_double(0x7ff0000000000000LL)};
  }
  static SSTCLIM_INLINE ExactCell fetch(const ExactCell* from) { return {read_once(&from->value)}; }
  static SSTCLIM_INLINE double not_a_number() { return CodePair::not_a_number(); }
  static SSTCLIM_INLINE void emit(double* to, const double* values) { write_once(to, values[0]); }
  SSTCLIM_INLINE bool any_present() const { return value != missing().value; }
  SSTCLIM_INLINE double get(int) const { return value; }
  SSTCLIM_INLINE void widen(double* to) const { to[0] = value; }
  SSTCLIM_INLINE void set(int, double to) { value = to; }

  struct alignas(16) Tally {
    double total = 0;
    int present = 0;

    SSTCLIM_INLINE void add(ExactCell cell) {
      total += cell.any_present() ? cell.value : 0;
      present += cell.any_present();
    }
    SSTCLIM_INLINE int count(int) const { return present; }
    SSTCLIM_INLINE double sum(int) const { return total; }
  };
  using Adder = Tally;
};

SSTCLIM_INLINE ExactCell larger(ExactCell a, ExactCell b) { return a.value > b.value ? a : b; }
SSTCLIM_INLINE ExactCell smaller(ExactCell a, ExactCell b) { return a.value < b.value ? a : b; }
SSTCLIM_INLINE ExactCell mirrored(ExactCell a) { return {a.any_present() ? -a.value : a.value}; }

}  // namespace sstclim
#endif
