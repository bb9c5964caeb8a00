// One cell's events, a day at a time, where it is not yet known how a run goes on. No day is ever
// looked at again: a run that may yet prove too short is tallied both by itself and as the
// continuation of the event before it, and the day that makes it long enough picks one of the two.
// So sums run in the order of time, however it is cut.
#pragma once

#include <algorithm>
#include <cmath>

#include "ledger.h"
#include "screen.h"

namespace sstclim {

struct Reading {
  double anomaly;       // 0 without a value or a baseline
  double temp, excess;  // T and T - thresh, without the rule's sign; NaN without a baseline
  int category;
  bool is_missing, is_searched, is_beyond;

  // The anomaly as an event on the next or the previous day sees it: NaN if that cuts it short.
  double outside() const { return is_searched && !is_missing ? anomaly : NAN; }
};

// Of the days from `start` to `end`. The squares are about `first`, so that little cancels.
struct Tally {
  int32_t start, end, peak_day, category, missing_days;
  double before, first, last, peak, sum, squares;

  // Prepares for its first day, which must then be added like any other.
  void open(int day, double anomaly_before, const Reading& today) {
    start = peak_day = day, category = missing_days = 0;
    before = anomaly_before, first = peak = today.anomaly, sum = -0.0, squares = 0;
  }
  __attribute__((always_inline)) void add(int day, const Reading& today) {
    end = day, last = today.anomaly, category = std::max(category, today.category);
    missing_days += today.is_missing;
    peak_day = last > peak ? day : peak_day;
    peak = last > peak ? last : peak;
    sum += last, squares += (last - first) * (last - first);
  }
};

// All zeros is a cell that has seen nothing.
struct Watch {
  Tally event;   // through the last run that was long enough
  Tally joined;  // the same and every day since
  Tally run;
  double after;        // the anomaly on the day after `event`
  int32_t run_length;  // up to today
  bool has_event;

  bool idle() const { return !has_event && !run_length; }

  // Gives the first day that today has made part of an event, or one after today.
  int beyond(const Rule& rule, int day, double anomaly_before, const Reading& today) {
    if (++run_length > rule.min_duration) return event.add(day, today), day;
    if (run_length == 1) run.open(day, anomaly_before, today);
    run.add(day, today);
    if (has_event) joined.add(day, today);
    if (run_length < rule.min_duration) return day + 1;
    const int first = has_event ? event.end + 1 : run.start;
    event = has_event ? joined : run, has_event = true;
    return first;
  }

  // Gives whether the event is now over: no later run could join it.
  bool within(const Rule& rule, int day, const Reading& today) {
    run_length = 0;
    if (!has_event) return false;
    if (day == event.end + 1) after = today.outside(), joined = event;
    joined.add(day, today);
    has_event = day - event.end <= rule.max_gap;
    return !has_event;
  }

  // Rates run to half a day outside the event, or else to the record's own first or last day.
  // With the peak on that day, onset is 0 and decline is unknown, as marineHeatWaves has them.
  Event finished(const Rule& rule, int32_t cell, int record_days) const {
    const Tally& e = event;
    const auto rate = [&](int days, double edge, bool has_outside, double outside,
                          double spanless) {
      if (std::isnan(outside)) outside = 0;
      if (has_outside) return (e.peak - 0.5 * (edge + outside)) / (days + 0.5);
      return days ? (e.peak - edge) / days : spanless;
    };
    const double days = e.end - e.start + 1, shift = e.sum / days - e.first;
    const bool has_before = e.start > 0, has_after = e.end + 1 < record_days;
    const int cut_start = !has_before || std::isnan(e.before) ? 1 : 0;
    const int cut_end = !has_after || std::isnan(after) ? 2 : 0;
    return {cell,
            e.start,
            e.peak_day,
            e.end,
            e.missing_days,
            int16_t(e.category),
            int16_t(cut_start + cut_end),
            rule.sign * e.peak,
            rule.sign * e.sum,
            std::sqrt(std::max(e.squares / days - shift * shift, 0.0)),
            rate(e.peak_day - e.start, e.first, has_before, e.before, 0),
            rate(e.end - e.peak_day, e.last, has_after, after, NAN)};
  }
};

}  // namespace sstclim
