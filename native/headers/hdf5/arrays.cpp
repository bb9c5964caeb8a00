#include <algorithm>

#include "collections.h"

namespace sstclim::headers::hdf5 {
namespace {

// Both arrays keep their elements in data blocks, of which a large one is cut into pages that
// are written only when they are first used.
struct Blocks {
  const Container& in;
  const VisitElement& visit;
  u64 element_bytes, page_elements;

  Blocks(const Container& in, const VisitElement& visit, u64 element_bytes, u64 page_bits)
      : in(in),
        visit(visit),
        element_bytes(element_bytes),
        page_elements(u64{1} << page_bits % 64) {
    if (!element_bytes || page_bits > 32) damaged("a chunk index");
  }

  u64 pages(u64 count) const { return count > page_elements ? divide_up(count, page_elements) : 0; }

  void elements(Cursor from, u64 first) const {
    while (from.left()) visit(first++, from.part(element_bytes));
  }

  void whole(u64 address, std::string_view signature, u64 lead, u64 first, u64 count) const {
    Cursor block = in.checked_block(address, plus(lead, times(count, element_bytes)), signature);
    block.skip(lead - signature.size());
    elements(block, first);
  }

  void paged(u64 address, std::string_view written, u64 first_bit, u64 first, u64 count) const {
    for (u64 page = 0; page < pages(count); ++page) {
      const u64 bit = first_bit + page, done = page * page_elements;
      const u64 bytes = std::min(page_elements, count - done) * element_bytes;
      if (bit / 8 >= written.size()) damaged("a chunk index");
      if (written[bit / 8] & 128 >> bit % 8) {
        elements(in.checked_block(address, bytes, ""), first + done);
      }
      address = plus(address, bytes + 4);
    }
  }
};

}  // namespace

void walk_fixed_array(const Container& in, u64 header, const VisitElement& visit) {
  Cursor head = in.checked_block(header, 8 + in.length_bytes + in.offset_bytes, "FAHD");
  head.skip(2);
  const Blocks blocks{in, visit, head.byte(), head.byte()};
  const u64 count = in.length(head), address = in.address(head), lead = 6 + in.offset_bytes;
  if (address == nowhere) return;
  if (!blocks.pages(count)) return blocks.whole(address, "FADB", lead, 0, count);
  const u64 size = lead + divide_up(blocks.pages(count), 8);
  Cursor written = in.checked_block(address, size, "FADB");
  written.skip(lead - 4);
  blocks.paged(address + size + 4, written.rest(), 0, 0, count);
}

// The first few elements lie in the index block. Then come groups of data blocks, which double
// in number and in size by turns. The index block points at the blocks of the first groups, and
// at a secondary block for each later group.
void walk_extensible_array(const Container& in, u64 header, const VisitElement& visit) {
  const u64 offsets = in.offset_bytes;
  Cursor head = in.checked_block(header, 12 + 6 * in.length_bytes + offsets, "EAHD");
  head.skip(2);
  const u64 element_bytes = head.byte(), index_bits = head.byte(), own_elements = head.byte();
  const u64 least_elements = head.byte(), least_pointers = head.byte();
  const Blocks blocks{in, visit, element_bytes, head.byte()};
  head.skip(6 * in.length_bytes);
  const u64 address = in.address(head);
  if (address == nowhere) return;
  const u64 near_groups = 2 * floor_log2(least_pointers);
  if (!is_power_of_two(least_elements) || !is_power_of_two(least_pointers) || index_bits > 48 ||
      index_bits < floor_log2(least_elements) + near_groups) {
    damaged("a chunk index");
  }
  const u64 groups = 1 + index_bits - floor_log2(least_elements);
  const u64 pointers = 2 * (least_pointers - 1) + groups - near_groups;
  const u64 own_bytes = own_elements * element_bytes;
  Cursor index = in.checked_block(address, 6 + offsets + own_bytes + pointers * offsets, "EAIB");
  index.skip(2 + offsets);
  blocks.elements(index.part(own_bytes), 0);

  const u64 lead = 6 + offsets + divide_up(index_bits, 8);
  u64 first = own_elements;
  Visited visited;
  for (u64 group = 0; group < groups; ++group) {
    const u64 count = u64{1} << group / 2, each = least_elements << (group + 1) / 2;
    const u64 pages = blocks.pages(each);
    Cursor addresses, written;
    if (group < near_groups) {
      if (pages) unsupported("a paged block without a secondary block");
      addresses = index.part(count * offsets);
    } else if (const u64 secondary = in.address(index); secondary != nowhere) {
      const u64 bitmap_bytes = count * divide_up(pages, 8);
      addresses = in.checked_block(secondary, lead + bitmap_bytes + count * offsets, "EASB");
      addresses.skip(lead - 4);
      written = addresses.part(bitmap_bytes);
    }
    for (u64 i = 0; addresses.left(); ++i) {
      const u64 block = in.address(addresses);
      if (block == nowhere) continue;
      visited.add(block);
      if (pages)
        blocks.paged(plus(block, lead + 4), written.rest(), i * pages, first + i * each, each);
      else
        blocks.whole(block, "EADB", lead, first + i * each, each);
    }
    first += count * each;
  }
}

}  // namespace sstclim::headers::hdf5
