// Means of result fields, for smoothing and for the output's number type. Part of simd.cpp.

namespace sstclim {

template <class Result>
void average_as(const Average& mean, size_t first_tile, size_t tiles) {
  using Vector = SimdLanes<double>::Vector;
  constexpr int kVectors = 8, kCells = kVectors * SimdLanes<double>::kCount;
  const double count = mean.term_count ? double(mean.term_count) : 1;
  Result* const result = reinterpret_cast<Result*>(mean.result);

  for (size_t at = first_tile * kTileCells; at < (first_tile + tiles) * kTileCells; at += kCells) {
    Vector sums[kVectors] = {};
    for (size_t term = 0; term < mean.term_count; ++term) {
      const Vector* values = reinterpret_cast<const Vector*>(mean.terms[term] + at);
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i) sums[i] += values[i];
    }
    double flat[kCells];
    memcpy(flat, sums, sizeof flat);
    for (int i = 0; i < kCells; ++i) result[at + i] = Result(flat[i] / count);
  }
}

void average(const Average& mean, size_t first_tile, size_t tiles) {
  if (mean.type == 'd') average_as<double>(mean, first_tile, tiles);
  if (mean.type == 'f') average_as<float>(mean, first_tile, tiles);
  if (mean.type == 'i') average_as<int32_t>(mean, first_tile, tiles);
}

}  // namespace sstclim
