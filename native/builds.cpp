#include "builds.h"

namespace sstclim {
namespace builds {
extern const Simd baseline, avx2, avx512;
}

std::vector<const Simd*> usable_builds() {
  std::vector<const Simd*> usable;
#ifdef SSTCLIM_X86
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    usable.push_back(&builds::avx512);
  if (__builtin_cpu_supports("avx2")) usable.push_back(&builds::avx2);
#endif
  usable.push_back(&builds::baseline);
  return usable;
}

}  // namespace sstclim
