// A group's members: in a symbol table, in link messages, or in a heap of link messages.
#include <algorithm>

#include "collections.h"
#include "objects.h"

namespace sstclim::headers::hdf5 {
namespace {

Link read_link(const Container& in, Cursor message) {
  if (message.byte() != 1) damaged("a link");
  const unsigned flags = message.byte();
  if (flags & 8 && message.byte() != 0) unsupported("a soft or external link");
  message.skip((flags & 4 ? 8 : 0) + (flags & 16 ? 1 : 0));
  const u64 length = message.little(1 << (flags & 3));
  return {std::string(message.take(length)), in.address(message)};
}

void read_symbol_table(const Container& in, Cursor message, std::vector<Link>& links) {
  const u64 tree = in.address(message), heap_address = in.address(message);
  Cursor heap = in.signed_block(heap_address, 8 + 2 * in.length_bytes + in.offset_bytes, "HEAP");
  heap.skip(4);
  const u64 size = in.length(heap);
  in.length(heap);
  const Cursor names = in.file.read(in.address(heap), size);
  Visited visited;
  walk_btree1(in, tree, 0, in.length_bytes, [&](Cursor, u64 address) {
    visited.add(address);
    Cursor head = in.signed_block(address, 8, "SNOD");
    head.skip(2);
    const u64 entry_bytes = in.length_bytes + in.offset_bytes + 24;
    Cursor entries = in.file.read(address + 8, head.little(2) * entry_bytes);
    while (entries.left()) {
      Cursor entry = entries.part(entry_bytes), name = names;
      name.skip(in.length(entry));
      const u64 object = in.address(entry);
      if (entry.little(4) == 2 && object == nowhere) unsupported("a soft link");
      links.push_back({std::string(name.take(name.rest().find('\0'))), object});
    }
  });
}

}  // namespace

std::vector<Link> read_links(const Container& in, const Object& group) {
  std::vector<Link> links;
  if (const auto table = group.body(Message::symbol_table)) read_symbol_table(in, *table, links);
  for (const Message& message : group.messages) {
    if (message.type == Message::link) links.push_back(read_link(in, message.body));
  }
  if (auto info = group.body(Message::link_info)) {
    info->skip(1);
    if (info->byte() & 1) info->skip(8);
    if (const u64 address = in.address(*info); address != nowhere) {
      FractalHeap heap(in, address);
      walk_btree2(in, in.address(*info), [&](Cursor record) {
        record.skip(4);
        links.push_back(read_link(in, heap.object(record)));
      });
    }
  }
  std::sort(links.begin(), links.end(), [](auto& a, auto& b) { return a.name < b.name; });
  return links;
}

}  // namespace sstclim::headers::hdf5
