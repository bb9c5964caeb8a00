// A kernel whose floating-point operations are known: SSTCLIM_STEPS fused multiply-adds on each
// value, which is read once and written once. It calibrates and checks the counters.
//
// Its macros: SSTCLIM_NAME, SSTCLIM_REAL (float or double) and SSTCLIM_STEPS.

#if defined(__HIP__) && !defined(__HIPCC_RTC__)
#include <hip/hip_runtime.h>
#endif

constexpr int kThreads = 256, kValues = 8;  // as in sstclim/profiler/calibration.py

extern "C" __global__ void __launch_bounds__(kThreads)
    SSTCLIM_NAME(SSTCLIM_REAL* data, SSTCLIM_REAL term) {
  SSTCLIM_REAL* const mine = data + (long long)blockIdx.x * kThreads * kValues + threadIdx.x;
  SSTCLIM_REAL values[kValues];
  for (int i = 0; i < kValues; ++i) values[i] = mine[i * kThreads];
#pragma unroll 32
  for (int step = 0; step < SSTCLIM_STEPS; ++step)
    for (int i = 0; i < kValues; ++i) values[i] = fma(values[i], values[i], term);
  for (int i = 0; i < kValues; ++i) mine[i * kThreads] = values[i];
}
