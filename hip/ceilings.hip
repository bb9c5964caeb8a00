// Kernels that each press on one limit of a device. SSTCLIM_CEILING chooses among them:
//   0       STREAM's Add, c = a + b, on 16 bytes a thread
//   16      minima and maxima of packed 16-bit pairs, the instructions of the window kernel
//   32, 64  multiply-adds of float or double
// The arithmetic kernels do kValues independent chains for `rounds`, and store what they found,
// so that the compiler can drop nothing.

#if defined(__HIP__) && !defined(__HIPCC_RTC__)
#include <hip/hip_runtime.h>
#endif

#define SSTCLIM_INLINE __device__ inline __attribute__((always_inline))
#define SSTCLIM_UNROLL _Pragma("unroll")

#include "tail.h"
#include "device_lanes.h"

namespace sstclim {

constexpr int kThreads = 256, kValues = 16, kSteps = 4;  // as in profiler/ceilings/device.py

#if SSTCLIM_CEILING == 0

struct alignas(16) Value {
  double x, y;
};

SSTCLIM_INLINE Value work(const Value* a, const Value* b, Index at, long long) {
  const Value first = a[at], second = b[at];
  return {first.x + second.x, first.y + second.y};
}

#else

#if SSTCLIM_CEILING == 16
using Value = unsigned;

// One stage of a bitonic merge.
SSTCLIM_INLINE void step(Value* values, int stage, Value) {
  SSTCLIM_UNROLL
  for (int i = 0; i < kValues; ++i) {
    const int other = i ^ 1 << stage;
    if (other < i) continue;
    const Value a = values[i], b = values[other];
    values[i] = pair_max(a, b), values[other] = pair_min(a, b);
  }
}
#else
#if SSTCLIM_CEILING == 32
using Value = float;
#else
using Value = double;
#endif

SSTCLIM_INLINE void step(Value* values, int, Value term) {
  SSTCLIM_UNROLL
  for (int i = 0; i < kValues; ++i) values[i] = values[i] * Value(0.75) + term;
}
#endif

SSTCLIM_INLINE Value work(const Value* a, const Value* b, Index at, long long rounds) {
  const Value term = b[at];
  Value values[kValues], total = 0;
  SSTCLIM_UNROLL
  for (int i = 0; i < kValues; ++i) values[i] = a[at + i];
  for (int round = 0; round < int(rounds); ++round) {
    SSTCLIM_UNROLL
    for (int stage = 0; stage < kSteps; ++stage) step(values, stage, term);
  }
  SSTCLIM_UNROLL
  for (int i = 0; i < kValues; ++i) total = total * 3 + values[i];
  return total;
}

#endif

}  // namespace sstclim

extern "C" __global__ void __launch_bounds__(sstclim::kThreads)
    ceiling(const sstclim::Value* __restrict__ a, const sstclim::Value* __restrict__ b,
            sstclim::Value* __restrict__ c, long long rounds) {
  const sstclim::Index at = sstclim::Index(blockIdx.x) * sstclim::kThreads + threadIdx.x;
  c[at] = sstclim::work(a, b, at, rounds);
}
