#include "detector.h"

#include <cstring>

#include "../tile.h"

namespace sstclim {
namespace {

constexpr size_t kLanesAhead = 4;

// The days from `first` to before `end` of a stretch.
struct Run {
  int first, end;

  int days() const { return end - first; }
};

int end_of_run(uint64_t beyond, int day) {
  const uint64_t breaks = ~(beyond >> day);
  return breaks ? day + __builtin_ctzll(breaks) : kStretchDays;
}

// The first run from `day` that is long enough or outlasts the stretch, or an empty one at its end.
Run next_run(uint64_t beyond, int day, int days, int min_duration) {
  while (day < days && beyond >> day) {
    day += __builtin_ctzll(beyond >> day);
    const Run run{day, end_of_run(beyond, day)};
    if (run.days() >= min_duration || run.end == days) return run;
    day = run.end;
  }
  return {days, days};
}

template <class Sample>
Sample* earlier_samples(const Accounts& accounts, size_t first_cell, int day) {
  const size_t row = day % accounts.earlier_days;
  return reinterpret_cast<Sample*>(accounts.earlier) + first_cell * accounts.earlier_days +
         row * kTileCells;
}

// Takes the cells of one stretch through its days.
template <class Sample, class Real, bool kHasAccounts, bool kHasTrend>
struct Walk {
  const Detector& detector;
  const Stretch& stretch;
  const size_t parcel;
  const int first_day, first_day_of_batch;
  DaySums* const day_sums;  // this thread's
  const Rule rule = detector.rule;
  const Band band = detector.band;

  static constexpr size_t kLineLanes = 64 / sizeof(Real);

  // Days count from the stretch's first, and are negative in earlier ones.
  __attribute__((always_inline)) Reading read(size_t lane, int day) const {
    const Sample* samples = reinterpret_cast<const Sample*>(stretch.samples) + day * kTileCells;
    return read(lane, day, samples[lane]);
  }

  __attribute__((always_inline)) Reading read(size_t lane, int day, double sample) const {
    const bool is_missing = sample == (sizeof(Sample) == 2 ? kMissingCode : -INFINITY);
    const Reading unsearched{0, NAN, NAN, rule.is_fixed ? 0 : 1, is_missing, false, false};
    if (stretch.rows[day] < 0) return unsearched;
    const size_t at = stretch.rows[day] * band.cells + stretch.first_cell + lane;
    double seas = reinterpret_cast<const Real*>(band.seas)[at];
    double thresh = reinterpret_cast<const Real*>(band.thresh)[at];
    if (kHasTrend) {
      const double rise = band.slopes[stretch.first_cell + lane] * stretch.times[day];
      seas += rise, thresh += rise;
    }
    if (std::isnan(seas) || std::isnan(thresh)) return unsearched;
    const double value = sizeof(Sample) == 2 ? sample * band.scale + band.offset : sample;
    const double temp = is_missing ? seas : value, spread = rule.sign * (thresh - seas);
    const double tie = std::max(rule.tie, std::fabs(thresh) * rule.relative_tie);
    const double excess = rule.sign * (temp - thresh);
    const double grade = spread > tie ? 1 + excess / spread : 4;
    const int category = rule.is_fixed ? 0 : 1 + (grade >= 2) + (grade >= 3) + (grade >= 4);
    return {
        rule.sign * (temp - seas), temp, temp - thresh, category, is_missing, true, excess > tie};
  }

  // Reads a day of the record that was left undecided, perhaps by an earlier batch.
  Reading read_again(size_t lane, int day) const {
    if (day >= first_day_of_batch) return read(lane, day - first_day);
    const Sample* samples = earlier_samples<Sample>(detector.accounts, stretch.first_cell, day);
    return read(lane, day - first_day, samples[lane]);
  }

  // Enters a day of the record that has proved to be in an event.
  __attribute__((always_inline)) void account(size_t cell, int day, const Reading& reading) const {
    const Accounts& accounts = detector.accounts;
    if (accounts.metrics) accounts.metrics[cell].add(reading);
    if (accounts.years) year_tally(cell, day).add(reading);
    if (day_sums && reading.is_searched && !reading.is_missing)
      day_sums[day & (accounts.day_slots - 1)].in_events[reading.category] += accounts.areas[cell];
  }

  YearTally& year_tally(size_t cell, int day) const {
    const Accounts& accounts = detector.accounts;
    const int slot = detector.gaps.year_of_day[day] & (accounts.year_slots - 1);
    return accounts.years[slot * band.cells + cell];
  }

  int8_t& category(size_t cell, int day) const {
    return detector.categories[day % detector.category_days * band.cells + cell];
  }

  void enter(size_t cell, const Watch& watch) const {
    FullEvent found;
    found.event = watch.finished(rule, detector.first_cell + cell, detector.record_days);
    if (MetricsTally* tallies = detector.accounts.metrics; kHasAccounts && tallies)
      found.metrics = tallies[cell].finished(), tallies[cell] = {};
    detector.ledger->add(parcel, &found);
  }

  void count(size_t lane, uint64_t days) const {
    const Gaps& gaps = detector.gaps;
    const size_t cell = stretch.first_cell + lane;
    // A fixed threshold is everywhere, so land is one long gap. That must not go day by day.
    int unsearched = 0;
    for (uint64_t rest = rule.is_fixed ? 0 : days; rest; rest &= rest - 1)
      unsearched += !read(lane, __builtin_ctzll(rest)).is_searched;
    Gaps::Totals& totals = gaps.by_parcel[parcel - detector.first_parcel];
    totals.missing += __builtin_popcountll(days) - unsearched, totals.unsearched += unsearched;
    if (!gaps.by_year) return;

    const int32_t* year = gaps.year_of_day + first_day;
    uint16_t* by_year = gaps.by_year + cell * gaps.years;
    if (year[0] == year[stretch.days - 1])
      by_year[year[0]] += __builtin_popcountll(days);
    else
      for (; days; days &= days - 1) ++by_year[year[__builtin_ctzll(days)]];
  }

  double outside_before(size_t lane, int at) const {
    return at ? read(lane, at - 1).outside() : detector.latest[stretch.first_cell + lane];
  }

  // The screen has read only the thresholds. This asks for the means that the lanes of one cache
  // line will need: those of the days beyond, of their neighbours, and of the last. GCC drops
  // the call of a function that only prefetches, unless it is inlined.
  __attribute__((always_inline)) void prefetch_means(size_t first_lane,
                                                     const uint64_t* beyond) const {
    uint64_t days = 0;
    for (size_t lane = first_lane; lane < std::min(first_lane + kLineLanes, stretch.cells); ++lane)
      days |= beyond[lane];
    days = (days | days << 1 | days >> 1) & ~uint64_t(0) >> (kStretchDays - stretch.days);
    const Real* means = reinterpret_cast<const Real*>(band.seas) + stretch.first_cell + first_lane;
    for (days |= uint64_t(1) << (stretch.days - 1); days; days &= days - 1)
      if (const int row = stretch.rows[__builtin_ctzll(days)]; row >= 0)
        __builtin_prefetch(means + row * band.cells, 0, 2);
  }

  __attribute__((always_inline)) void prefetch_state(size_t lane) const {
    const size_t cell = stretch.first_cell + lane;
    if (kHasAccounts && detector.accounts.years) __builtin_prefetch(&year_tally(cell, first_day));
    for (size_t at = 0; at < sizeof(Watch); at += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(detector.watches + cell) + at);
  }

  // Takes one day of which the bits cannot tell whether it is in an event.
  void step(size_t lane, Watch& watch, int at, bool is_beyond) const {
    const size_t cell = stretch.first_cell + lane;
    const Reading today = read(lane, at);
    const int day = first_day + at;
    int confirmed = day + 1;
    if (is_beyond)
      confirmed = watch.beyond(rule, day, watch.run_length ? 0 : outside_before(lane, at), today);
    else if (watch.within(rule, day, today))
      enter(cell, watch);
    if (detector.categories) category(cell, day) = -today.category;
    for (; confirmed <= day; ++confirmed) {
      if (kHasAccounts) account(cell, confirmed, read_again(lane, confirmed));
      if (detector.categories) category(cell, confirmed) *= -1;
    }
  }

  // Adds days that are known to be in the event, the last of which ends a run that is long enough.
  void add_days(size_t lane, Watch& watch, Run days) const {
    const size_t cell = stretch.first_cell + lane;
    // Read apart: an account's address depends on a division, which later loads would wait for.
    Reading readings[kStretchDays];
    for (int at = days.first; at < days.end; ++at) readings[at] = read(lane, at);
    Tally event = watch.event;
    if (!watch.has_event)
      event.open(first_day + days.first, outside_before(lane, days.first), readings[days.first]);
    for (int at = days.first; at < days.end; ++at) {
      event.add(first_day + at, readings[at]);
      if (kHasAccounts) account(cell, first_day + at, readings[at]);
      if (detector.categories) category(cell, first_day + at) = readings[at].category;
    }
    watch.event = event, watch.has_event = true, watch.run_length = rule.min_duration;
  }

  // Takes an event from `first`, a day of a run that is long enough, as far as the bits decide it.
  // Gives the day after.
  int follow_event(size_t lane, Watch& watch, uint64_t beyond, int first) const {
    int end = end_of_run(beyond, first);
    Run next = next_run(beyond, end, stretch.days, rule.min_duration);
    while (next.first - end <= rule.max_gap && next.days() >= rule.min_duration)
      end = next.end, next = next_run(beyond, end, stretch.days, rule.min_duration);
    add_days(lane, watch, {first, end});
    if (next.first - end > rule.max_gap) {
      watch.after = read(lane, end).outside(), watch.has_event = false, watch.run_length = 0;
      enter(stretch.first_cell + lane, watch);
    }
    return end;
  }

  void follow(size_t lane, uint64_t beyond) const {
    const size_t cell = stretch.first_cell + lane;
    Watch& watch = detector.watches[cell];
    const int days = stretch.days;
    bool is_busy = detector.busy[cell];
    for (int at = 0; at < days; is_busy = !watch.idle()) {
      bool is_in_event = is_busy && watch.run_length >= rule.min_duration && (beyond >> at & 1);
      if (!is_busy) {
        const Run run = next_run(beyond, at, days, rule.min_duration);
        if (!run.days()) break;
        at = run.first, is_in_event = run.days() >= rule.min_duration;
      }
      if (is_in_event)
        at = follow_event(lane, watch, beyond, at);
      else
        step(lane, watch, at, beyond >> at & 1), ++at;
    }
    detector.busy[cell] = is_busy;
    detector.latest[cell] = read(lane, days - 1).outside();
    if (first_day + days == detector.record_days && is_busy && watch.has_event) enter(cell, watch);
  }
};

// Takes the cells of one tile through the batch.
template <class Sample, class Real, bool kHasAccounts, bool kHasTrend>
void detect_tile(const Detector& detector, const Batch& batch, size_t cell, int thread) {
  const size_t cells = std::min<size_t>(kTileCells, detector.band.cells - cell);
  const size_t parcel = detector.first_parcel + cell / Ledger::kParcelCells;
  const bool *sea = detector.sea + cell, *busy = detector.busy + cell;
  const int sea_cells = std::count(sea, sea + cells, true);
  if (!sea_cells) return;
  const Accounts& accounts = detector.accounts;
  const Sample* samples = reinterpret_cast<const Sample*>(batch.slot) + cell * batch.slot_days;
  DaySums* day_sums = accounts.day_sums ? accounts.day_sums + thread * accounts.day_slots : nullptr;

  for (int at = 0; at < batch.days; at += kStretchDays) {
    const int first_day = batch.first_day + at, days = std::min(kStretchDays, batch.days - at);
    DaySums* sums[kStretchDays];
    for (int day = 0; day_sums && day < days; ++day)
      sums[day] = day_sums + ((first_day + day) & (accounts.day_slots - 1));
    const Stretch stretch{reinterpret_cast<const char*>(samples + size_t(at) * kTileCells),
                          detector.rows + first_day,
                          kHasTrend ? detector.times + first_day : nullptr,
                          days,
                          cell,
                          cells,
                          sea_cells,
                          day_sums ? accounts.areas + cell : nullptr,
                          sums};
    alignas(64) uint64_t beyond[kTileCells], gaps[kTileCells];
    detector.screen(detector.rule, detector.band, stretch, beyond, gaps);
    const Walk<Sample, Real, kHasAccounts, kHasTrend> walk{detector,  stretch,         parcel,
                                                           first_day, batch.first_day, day_sums};
    walk.prefetch_means(0, beyond);
    for (size_t lane = 0; lane < cells; ++lane) {
      if (const size_t next = lane + walk.kLineLanes; next < cells && next % walk.kLineLanes == 0)
        walk.prefetch_means(next, beyond);
      if (const size_t next = lane + kLanesAhead; next < cells && beyond[next] | busy[next])
        walk.prefetch_state(next);
      if (!sea[lane]) continue;
      if (gaps[lane]) walk.count(lane, gaps[lane]);
      walk.follow(lane, beyond[lane]);
    }
  }

  if (kHasAccounts)
    for (int at = std::max(batch.days - accounts.earlier_days, 0); at < batch.days; ++at)
      memcpy(earlier_samples<Sample>(accounts, cell, batch.first_day + at),
             samples + size_t(at) * kTileCells, kTileCells * sizeof(Sample));
}

template <class Sample, class Real>
void detect_parcel(const Detector& detector, const Batch& batch, size_t item, int thread) {
  const bool has_accounts = detector.accounts.is_any();
  auto detect = has_accounts ? detect_tile<Sample, Real, true, false>
                             : detect_tile<Sample, Real, false, false>;
  if (detector.band.slopes)
    detect = has_accounts ? detect_tile<Sample, Real, true, true>
                          : detect_tile<Sample, Real, false, true>;
  const size_t first = item * Ledger::kParcelCells;
  const size_t end = std::min(first + Ledger::kParcelCells, detector.band.cells);
  for (size_t cell = first; cell < end; cell += kTileCells) detect(detector, batch, cell, thread);
  if (batch.first_day + batch.days == detector.record_days)
    detector.ledger->seal(detector.first_parcel + item);
}

}  // namespace

std::shared_ptr<Job> detect_job(const Detector& detector, Batch batch) {
  const Band& band = detector.band;
  auto work = band.single ? detect_parcel<int16_t, float> : detect_parcel<int16_t, double>;
  if (band.exact) work = band.single ? detect_parcel<double, float> : detect_parcel<double, double>;
  auto job = std::make_shared<Job>();
  job->items = (band.cells + Ledger::kParcelCells - 1) / Ledger::kParcelCells;
  job->work = [=](size_t item, Bench& bench) {
    work(detector, batch, item, bench.thread);
    return size_t(0);
  };
  return job;
}

}  // namespace sstclim
