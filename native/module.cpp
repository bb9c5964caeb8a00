// sstclim._native: turns Python's descriptions of work into jobs. sstclim/_native.pyi has the
// types.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding.h"
#include "gaps.h"
#include "read.h"
#include "regions.h"
#include "results.h"
#include "tile.h"
#include "write.h"

using namespace sstclim;

namespace {

Handle* start_reading(const Crew& crew, bool exact, size_t years, int64_t top, int64_t bottom,
                      const std::vector<std::array<int64_t, 2>>& spans, nb::list rows) {
  Block block{top, bottom, 0, {}, crew.read_bytes};
  for (const auto& [left, right] : spans) {
    block.spans.push_back({left, right, block.cols});
    block.cols += right - left;
  }
  const size_t tiles = ((bottom - top) * block.cols + kTileCells - 1) / kTileCells;
  const size_t year_bytes = kTileCells * (exact ? 8 : 2), tile_bytes = years * year_bytes;
  std::vector<Day> days;
  for (nb::handle row : rows) {
    char* slot = aligned(row[0], tiles * tile_bytes);
    for (nb::handle day : nb::list(row[1])) {
      auto [year, input, steps] =
          nb::cast<std::tuple<size_t, std::optional<Input*>, std::vector<int64_t>>>(day);
      if (year >= years || (input && steps.empty())) throw nb::value_error("no such day");
      days.push_back(
          {input.value_or(nullptr), std::move(steps), {slot + year * year_bytes, tile_bytes}});
    }
  }
  return crew.start(read_job(*crew.simd, exact, std::move(block), std::move(days)), false, rows);
}

// Each read is four int64: its input's place in the list, its offset there, its size, and its
// offset in the buffer.
Handle* start_fetching(const Crew& crew, nb::list inputs, nb::handle reads, nb::handle buffer) {
  const size_t count = nb::len(reads);
  const auto* words = reinterpret_cast<const int64_t*>(address(reads, count * 4 * sizeof(int64_t)));
  const auto files = nb::cast<std::vector<Input*>>(inputs);
  char* first = address(buffer, 0);
  const int64_t room = nb::len(buffer);
  std::vector<Fetch> fetches;
  for (size_t i = 0; i < count; ++i, words += 4) {
    if (words[2] < 0 || words[3] < 0 || words[2] > room - words[3])
      throw nb::value_error("a buffer is too small for its job");
    fetches.push_back({files.at(words[0]), words[1], words[2], first + words[3]});
  }
  return crew.start(fetch_job(std::move(fetches)), false, nb::make_tuple(inputs, buffer));
}

Handle* start_census(const Crew& crew, std::array<int64_t, 4> area, nb::list days,
                     nb::handle answers) {
  char* answer = address(answers, days.size());
  std::vector<Question> questions;
  for (nb::handle day : days) {
    auto [input, steps] = nb::cast<std::tuple<Input*, std::vector<int64_t>>>(day);
    if (steps.empty() || !input->form->decoder.exact) throw nb::value_error("no such day");
    questions.push_back({input, std::move(steps), answer++});
  }
  const auto [top, bottom, left, right] = area;
  auto job =
      census_job(*crew.simd, {top, bottom, left, right}, crew.read_bytes, std::move(questions));
  return crew.start(std::move(job), false, nb::make_tuple(days, answers));
}

Handle* start_padding(const Crew& crew, bool exact, size_t cells, int longest, nb::list wanted,
                      nb::handle answers) {
  const size_t tiles = (cells + kTileCells - 1) / kTileCells;
  const size_t place_bytes = kTileCells * (exact ? 8 : 2);
  char* answer = address(answers, wanted.size());
  std::vector<Series> all;
  for (nb::handle one : wanted) {
    const auto [days, first, end, starts, ends] =
        nb::cast<std::tuple<nb::list, int, int, bool, bool>>(one);
    Series& series = all.emplace_back(Series{{}, first, end, starts, ends, answer++});
    for (nb::handle day : days) {
      const auto [slot, place, places] = nb::cast<std::tuple<nb::handle, size_t, size_t>>(day);
      if (place >= places) throw nb::value_error("no such day");
      const size_t tile_bytes = places * place_bytes;
      series.days.push_back({aligned(slot, tiles * tile_bytes) + place * place_bytes, tile_bytes});
    }
  }
  return crew.start(pad_job(exact, cells, longest, std::move(all)), true,
                    nb::make_tuple(wanted, answers));
}

Handle* start_blanking(const Crew& crew, bool exact, nb::bytes inside, size_t places,
                       nb::list wanted) {
  const size_t cells = inside.size(), tiles = (cells + kTileCells - 1) / kTileCells;
  std::vector<char*> slots;
  for (nb::handle slot : wanted)
    slots.push_back(aligned(slot, tiles * places * kTileCells * (exact ? 8 : 2)));
  return crew.start(blank_job(exact, cells, inside.c_str(), places, std::move(slots)), true,
                    nb::make_tuple(inside, wanted));
}

Handle* start_weighing(const Crew& crew, bool exact, std::array<double, 3> decoding,
                       nb::handle slot, size_t places, nb::handle weights, nb::handle sums) {
  const size_t tiles = nb::len(weights) / kTileCells, cells = tiles * kTileCells;
  const size_t days = nb::len(sums);
  if (days > places) throw nb::value_error("no such day");
  const auto [shift, scale, offset] = decoding;
  const char* samples = address(slot, cells * places * (exact ? 8 : 2));
  const auto* by_cell = reinterpret_cast<const double*>(address(weights, cells * sizeof(double)));
  auto* by_day = reinterpret_cast<WeightedSums*>(address(sums, days * sizeof(WeightedSums)));
  const Weighing weighing{samples, tiles, places, exact, shift, scale, offset, by_cell};
  return crew.start(weigh_job(*crew.simd, weighing, days, by_day, crew.team->size()), true,
                    nb::make_tuple(slot, weights, sums));
}

Handle* start_sliding(const Crew& crew, bool exact, nb::list packed, size_t tiles, nb::list pairs) {
  std::vector<std::string> tails;
  for (nb::handle tail : packed) tails.push_back(text(tail));
  const Tail& tail = *reinterpret_cast<const Tail*>(tails.at(0).data());
  const size_t cells = tiles * kTileCells;
  std::vector<Run> runs;
  for (nb::handle pair : pairs) {
    Run& run = runs.emplace_back();
    for (nb::handle row : nb::list(pair[0]))
      run.rows.push_back(aligned(row, cells * tail.years * (exact ? 8 : 2)));
    for (nb::handle day : nb::list(pair[1]))
      run.days.push_back(reinterpret_cast<double*>(aligned(day, cells * tail.fields * 8)));
    if (run.days.empty() || run.rows.size() != run.days.size() + tail.window - 1)
      throw nb::value_error("rows and days do not match");
    if (tail.totals) run.days.push_back(reinterpret_cast<double*>(aligned(pair[2], cells * 8)));
  }
  return crew.start(
      slide_job(*crew.simd, exact, std::move(tails), std::move(runs), tiles, crew.team->size()),
      true, pairs);
}

Handle* start_averaging(const Crew& crew, size_t tiles, nb::list triples) {
  const size_t cells = tiles * kTileCells;
  std::vector<Mean> means;
  for (nb::handle triple : triples) {
    const char type = nb::cast<char>(triple[2]);
    means.push_back({{}, aligned(triple[1], cells * (type == 'd' ? 8 : 4)), type});
    for (nb::handle term : nb::list(triple[0]))
      means.back().terms.push_back(reinterpret_cast<const double*>(aligned(term, cells * 8)));
  }
  return crew.start(average_job(*crew.simd, means, tiles, crew.team->size()), true, triples);
}

Handle* start_writing(const Crew& crew, nb::list wanted, bool sync, size_t writers) {
  std::vector<Target> targets;
  for (nb::handle one : wanted) {
    Target target{text(one[0]), -1, nullptr, {}, sync};
    size_t end = 0;
    for (nb::handle patch : nb::list(one[2])) {
      const auto [from, offset, bytes, rows, stride] =
          nb::cast<std::tuple<nb::handle, int64_t, int64_t, int64_t, int64_t>>(patch);
      target.patches.push_back({address(from, rows * bytes), offset, bytes, rows, stride});
      end = std::max<size_t>(end, offset + (rows - 1) * stride + bytes);
    }
    if (nb::isinstance<nb::int_>(one[1]))
      target.descriptor = nb::cast<int>(one[1]);
    else
      target.memory = address(one[1], end);
    targets.push_back(std::move(target));
  }
  return crew.start(write_job(std::move(targets), writers), true, wanted);
}

// The totals are as in hip/tail.h.
void add_totals(nb::handle sums, nb::handle totals) {
  const size_t bytes = nb::len(sums);
  double* to = reinterpret_cast<double*>(address(sums, bytes));
  const double* from = reinterpret_cast<const double*>(address(totals, bytes));
  const nb::gil_scoped_release unlocked;
  for (size_t cell = 0; cell < bytes / sizeof(double); ++cell) to[cell] += from[cell];
}

// Gives the cells that have a result, and those with under two thirds of the possible samples.
std::tuple<size_t, size_t> count_thin(nb::handle sums, int64_t possible) {
  const double* totals = reinterpret_cast<const double*>(address(sums, 0));
  size_t known = 0, thin = 0;
  for (size_t cell = 0, cells = nb::len(sums) / sizeof(double); cell < cells; ++cell) {
    const int64_t total = totals[cell], day = kTotalsDay;
    known += total > 0, thin += 3 * (total % day) < 2 * possible * (total / day);
  }
  return {known, thin};
}

ChunkKey chunk_key(nb::tuple key) {
  return {text(key[0]), nb::cast<int64_t>(key[1]), nb::cast<int64_t>(key[2]),
          nb::cast<uint64_t>(key[3])};
}

// Gives a kept chunk's bytes without a copy. They outlive its being forgotten.
nb::object view_of_chunk(nb::tuple key) {
  using Shared = std::shared_ptr<const KeptChunk>;
  const Shared chunk = find_chunk(chunk_key(key));
  if (!chunk) return nb::none();
  const nb::capsule owner(new Shared(chunk),
                          [](void* held) noexcept { delete static_cast<Shared*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, const uint8_t>(
      reinterpret_cast<const uint8_t*>(chunk->bytes.data()), {chunk->bytes.size()}, owner));
}

void offer_buffer(nb::tuple key, nb::handle bytes) {
  const ChunkKey known = chunk_key(key);
  const size_t size = nb::len(bytes);
  const char* data = address(bytes, size);
  const nb::gil_scoped_release released;
  offer_chunk(known, data, size, false);
}

void bind_inputs(nb::module_& module) {
  nb::class_<Form>(module, "Form")
      .def("__init__",
           [](Form* form, const std::string& dtype, bool exact, double scale, double offset,
              double low, double high, std::vector<double> missing, Triple box, Triple strides,
              int64_t start) {
             new (form) Form{};
             form->missing = std::move(missing), form->box = box, form->strides = strides,
             form->start = start;
             form->decoder = {
                 dtype.at(1), dtype.at(2) - '0',    dtype.at(0) == '>',  exact, scale, offset, low,
                 high,        form->missing.data(), form->missing.size()};
           })
      .def("share_chunks", [](Form& form) { form.is_shared = true; })
      .def("set_chunks", [](Form& form, Triple index_strides, int64_t index_start, size_t bytes,
                            std::vector<int> filters, nb::bytes fill, nb::bytes library) {
        form.index_strides = index_strides, form.index_start = index_start,
        form.chunk_bytes = bytes;
        form.filters = std::move(filters), form.fill = text(fill);
        form.fill.resize(form.decoder.width);
        if (library.size()) form.libdeflate = std::make_shared<Libdeflate>(text(library));
      });

  nb::class_<Input>(module, "Input")
      .def(
          "__init__",
          [](Input* input, const Form* form, nb::bytes path, int descriptor, int64_t size,
             int64_t mtime_ns) { new (input) Input{form, text(path), descriptor, size, mtime_ns}; },
          nb::keep_alive<1, 2>())
      .def("set_extreme", [](Input& input, int sign) { input.extreme = sign; })
      .def(
          "add_companion",
          [](Input& input, const Input* other, std::vector<double> kept_flags) {
            input.companions.push_back({other, std::move(kept_flags)});
          },
          nb::keep_alive<1, 2>())
      .def("set_contiguous",
           [](Input& input, int64_t offset, int64_t step_bytes) {
             input.offset = offset, input.step_bytes = step_bytes;
           })
      .def(
          "set_chunks",
          [](Input& input, nb::bytes index) {
            input.chunks = reinterpret_cast<const ChunkEntry*>(index.c_str());
            input.chunk_count = index.size() / sizeof(ChunkEntry);
          },
          nb::keep_alive<1, 2>())
      .def(
          "set_memory",
          [](Input& input, nb::handle array, Triple origin) {
            const Form& form = *input.form;
            size_t last = form.start;
            for (int axis = 0; axis < 3; ++axis) last += (form.box[axis] - 1) * form.strides[axis];
            input.memory = address(array, (last + 1) * form.decoder.width), input.origin = origin;
          },
          nb::keep_alive<1, 2>());
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // a traceback that is alive at exit still holds its jobs
  module.def("address",
             [](nb::handle buffer) { return reinterpret_cast<uintptr_t>(address(buffer, 0)); });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const Simd* build : usable_builds()) names.push_back(build->name);
    return names;
  });
  module.def("keep_chunks", keep_chunks);
  module.def("room_for_chunks", room_for_chunks);
  module.def("find_chunk", view_of_chunk);
  module.def("offer_chunk", offer_buffer);
  module.def("kept_chunks", [] {
    const KeptChunks kept = kept_chunks();
    return nb::make_tuple(kept.bytes, kept.turned_away);
  });
  module.def("add_totals", add_totals);
  module.def("count_thin", count_thin);
  bind_inputs(module);

  const auto unlocked = nb::call_guard<nb::gil_scoped_release>();
  module.def("reserve_pages", reserve_pages, unlocked);
  nb::class_<Handle>(module, "Job")
      .def(
          "wait",
          [](Handle& handle, double seconds) { return handle.team->wait(*handle.job, seconds); },
          unlocked)
      .def_prop_ro("seconds", [](Handle& handle) { return handle.job->seconds; })
      .def_prop_ro("bytes", [](Handle& handle) { return handle.job->bytes; })
      .def_prop_ro("spans",
                   [](Handle& handle) {
                     nb::list spans;
                     for (const Stint& s : handle.job->stints)
                       spans.append(nb::make_tuple(s.thread, s.start, s.end, s.bytes));
                     return spans;
                   })
      .def_prop_ro("failure", [](Handle& handle) -> nb::object {
        const auto& failure = handle.job->failure;
        if (!failure) return nb::none();
        return nb::make_tuple(failure->kind, nb::bytes(failure->path.data(), failure->path.size()),
                              failure->number);
      });

  nb::class_<Crew>(module, "Team")
      .def(nb::init<int, const std::string&, int64_t>())
      .def("read", start_reading)
      .def("fetch", start_fetching)
      .def("census", start_census)
      .def("pad", start_padding)
      .def("blank", start_blanking)
      .def("weigh", start_weighing)
      .def("slide", start_sliding)
      .def("average", start_averaging)
      .def("write", start_writing)
      .def("touch",
           [](const Crew& crew, nb::object memory) {
             return crew.start(touch_job(address(memory, 0), nb::len(memory)), true, memory);
           })
      .def("close", [](Crew& crew) { crew.team->close(); }, unlocked);
  bind_daily(module);
  bind_trend(module);
  bind_heatwaves(module);
  bind_tracking(module);
}
