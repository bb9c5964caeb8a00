// Events as lines of CSV.
#pragma once

#include "ledger.h"

namespace sstclim {

constexpr size_t kDateBytes = 10;

// `places` has a latitude and a longitude for each event, and `dates` the text of each day.
std::string format_events(const Event* events, size_t count, const double* places,
                          const char* dates, size_t days);

}  // namespace sstclim
