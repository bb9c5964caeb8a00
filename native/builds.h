#pragma once

#include <vector>

#include "simd.h"

namespace sstclim {

// The builds of the vector code that this processor can run, fastest first.
std::vector<const Simd*> usable_builds();

}  // namespace sstclim
