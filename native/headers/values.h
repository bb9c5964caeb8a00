// Reading a small variable whole: latitudes, longitudes and times.
#pragma once

#include "../libdeflate.h"
#include "header.h"

namespace sstclim::headers {

using GetLibdeflate = std::function<const Libdeflate&()>;  // loads it on first use

// The values as stored, in row-major order.
std::string read_values(File& file, const Variable& variable, const GetLibdeflate& libdeflate);

}  // namespace sstclim::headers
