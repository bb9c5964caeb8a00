// Nine days in ten are below the threshold. This looks at all of them, in vectors across cells and
// without a branch, and leaves a bit for each; the detector then visits only the runs that matter.
#include <math.h>

#include "screen.h"

#define SSTCLIM_INLINE inline __attribute__((always_inline))

namespace {
namespace build {
#include "tail.h"

using ::sstclim::Band;
using ::sstclim::kAreaUnit;
using sstclim::kMissingCode;
using sstclim::kTileCells;
using ::sstclim::Rule;
using ::sstclim::Stretch;

// A day's row is far from the last, where the processor would not look by itself.
constexpr int kDaysAhead = 4;

// Adding one of these rounds a number to a whole one, or to a multiple of kAreaUnit, and leaves
// that in the sum's lowest bits. Unlike a conversion, it is a vector operation on every processor.
constexpr double kToWhole = 0x1.8p52, kToUnits = kToWhole * kAreaUnit;

SSTCLIM_INLINE uint64_t bits(double number) {
  uint64_t same;
  __builtin_memcpy(&same, &number, sizeof same);
  return same;
}

template <class Sample, class Real, bool kHasAreas, bool kHasTrend>
void screen_as(const Rule rule, const Band band, const Stretch stretch, uint64_t* __restrict beyond,
               uint64_t* __restrict gaps) {
  const auto row = [&](const char* field, int day) {
    return reinterpret_cast<const Real*>(field) + stretch.rows[day] * band.cells +
           stretch.first_cell;
  };
  for (size_t i = 0; i < stretch.cells; ++i) beyond[i] = gaps[i] = 0;
  const double* slopes = kHasTrend ? band.slopes + stretch.first_cell : nullptr;
  double areas[kTileCells];
  int64_t sea_area = 0;
  if (kHasAreas)
    for (size_t i = 0; i < stretch.cells; ++i)
      areas[i] = stretch.areas[i] * kAreaUnit, sea_area += stretch.areas[i];

  for (int day = 0; day < stretch.days; ++day) {
    if (const int next = day + kDaysAhead; next < stretch.days && stretch.rows[next] >= 0)
      for (size_t i = 0; i < stretch.cells; i += 64 / sizeof(Real)) {
        __builtin_prefetch(row(band.thresh, next) + i);
        if (kHasAreas) __builtin_prefetch(row(band.seas, next) + i);
      }
    if (stretch.rows[day] < 0) continue;
    const Sample* samples = reinterpret_cast<const Sample*>(stretch.samples) + day * kTileCells;
    const Real *means = row(band.seas, day), *thresholds = row(band.thresh, day);
    constexpr Sample kMissing = sizeof(Sample) == 2 ? kMissingCode : -__builtin_inf();

    const auto is_valid = [&](size_t i) {
      return (samples[i] != kMissing) & (thresholds[i] == thresholds[i]);
    };
    int valid = 0;
    for (size_t i = 0; i < stretch.cells; ++i) valid += is_valid(i);

    // Most days have no gap at sea. They need no marks, nor the mean that stands in for a value.
    const bool has_gap = valid < stretch.sea_cells;
    const uint64_t bit = uint64_t(1) << day;
    if (has_gap)
      for (size_t i = 0; i < stretch.cells; ++i) gaps[i] |= is_valid(i) ? 0 : bit;

    const double time = kHasTrend ? stretch.times[day] : 0;
    uint64_t wholes = 0, fractions = 0;
    const auto compare = [&](bool needs_stand_ins) __attribute__((always_inline)) {
      for (size_t i = 0; i < stretch.cells; ++i) {
        const double sample = samples[i];
        double mean = needs_stand_ins || kHasAreas ? means[i] : 0, thresh = thresholds[i];
        if (kHasTrend) mean += slopes[i] * time, thresh += slopes[i] * time;
        const double value = sizeof(Sample) == 2 ? sample * band.scale + band.offset : sample;
        const double temp = needs_stand_ins && sample == kMissing ? mean : value;
        const double excess = rule.sign * (temp - thresh);
        const double relative = __builtin_fabs(thresh) * rule.relative_tie;
        beyond[i] |= excess > (relative > rule.tie ? relative : rule.tie) ? bit : 0;
        if (kHasAreas) {
          const double product = areas[i] * (temp - mean);
          const double weighted = thresh == thresh ? product : 0, rounded = weighted + kToWhole;
          wholes += bits(rounded);
          fractions += bits(weighted - (rounded - kToWhole) + kToUnits);
        }
      }
    };
    has_gap ? compare(true) : compare(false);
    if (!kHasAreas) continue;

    int64_t area = sea_area;
    if (has_gap)
      for (size_t i = 0; i < stretch.cells; ++i) area -= gaps[i] & bit ? stretch.areas[i] : 0;
    stretch.sums[day]->area += area;
    stretch.sums[day]->whole += int64_t(wholes - stretch.cells * bits(kToWhole));
    stretch.sums[day]->fraction += int64_t(fractions - stretch.cells * bits(kToUnits));
  }
}

template <class Sample, class Real>
void screen_with(const Rule& rule, const Band& band, const Stretch& stretch, uint64_t* beyond,
                 uint64_t* gaps) {
  auto chosen =
      stretch.areas ? screen_as<Sample, Real, true, false> : screen_as<Sample, Real, false, false>;
  if (band.slopes)
    chosen =
        stretch.areas ? screen_as<Sample, Real, true, true> : screen_as<Sample, Real, false, true>;
  chosen(rule, band, stretch, beyond, gaps);
}

void screen(const Rule& rule, const Band& band, const Stretch& stretch, uint64_t* beyond,
            uint64_t* gaps) {
  auto chosen = band.single ? screen_with<int16_t, float> : screen_with<int16_t, double>;
  if (band.exact) chosen = band.single ? screen_with<double, float> : screen_with<double, double>;
  chosen(rule, band, stretch, beyond, gaps);
}

}  // namespace build
}  // namespace

namespace sstclim::screens {
extern const Screen SSTCLIM_SIMD;
const Screen SSTCLIM_SIMD = build::screen;
}  // namespace sstclim::screens
