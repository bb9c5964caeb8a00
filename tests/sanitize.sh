#!/bin/bash
# Builds both extensions with AddressSanitizer and UndefinedBehaviorSanitizer in a temporary copy
# of the package, and runs the tests that feed them odd and damaged input.
#
#     [PYTHON=python3] [SANITIZE_BUILD=/folder/to/keep] tests/sanitize.sh [pytest options]
#
# Needs GCC, CMake, and nanobind and the test dependencies in that Python.
set -euo pipefail

python=$(command -v "${PYTHON:-python3}")
compiler=${CXX:-g++}
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
build=${SANITIZE_BUILD:-$work/build}
mkdir -p "$build"

# Optimizing or inlining the instrumented vector code takes minutes. The last -O on a line counts.
cat >"$build/launch" <<'END'
#!/bin/sh
exec "$@" -O0 -Dalways_inline=unused
END
chmod +x "$build/launch"

cmake -S "$root" -B "$build" --log-level=WARNING \
  -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_COMPILER="$compiler" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$build/launch" \
  -DCMAKE_CXX_FLAGS="-g1 -fsanitize=address,undefined -fno-sanitize-recover=all" \
  -DPython_EXECUTABLE="$python" \
  -Dnanobind_DIR="$("$python" -m nanobind --cmake_dir)" >/dev/null
cmake --build "$build" --parallel "$(nproc)" >/dev/null

cp -R "$root/sstclim" "$root/tests" "$root/pyproject.toml" "$work"
rm -rf "$work"/sstclim/*.so "$work/sstclim/hip"
cmake --install "$build" --prefix "$work" >/dev/null

# Python is not built with the sanitizer, so its runtime must be loaded first, and the C++ library
# with it for exceptions to work. A report must not vanish into pytest's capture of descriptors.
cd "$work"
LD_PRELOAD="$("$compiler" -print-file-name=libasan.so) $("$compiler" -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
  UBSAN_OPTIONS=print_stacktrace=1 \
  PYTHONPATH="$work" \
  "$python" -m pytest -q --capture=sys -p no:cacheprovider -k "not gpu and not many_more" "$@" \
  tests/inputs/test_{lattice,products,reader,reader_limits,damaged_files}.py \
  tests/engines/test_engines.py tests/tracking/test_engines.py
