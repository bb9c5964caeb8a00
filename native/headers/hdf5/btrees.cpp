#include "collections.h"

namespace sstclim::headers::hdf5 {
namespace {

constexpr u64 most_depth = 32;

struct Tree2 {
  const Container& in;
  const std::function<void(Cursor)>& visit;
  u64 node_bytes, record_bytes;
  u64 count_bytes = 0;              // of a child's own number of records
  std::vector<u64> total_bytes{0};  // by the child's depth: of the number of records under it
  Visited visited{};

  static constexpr u64 overhead = 10;  // signature, version, type and checksum

  u64 pointer_bytes(u64 depth) const {
    return in.offset_bytes + count_bytes + total_bytes[depth - 1];
  }

  // The widths of the counts are not stored: they follow from how many records fit in a node.
  void find_widths(u64 depth) {
    if (!record_bytes || node_bytes < overhead + record_bytes) damaged("a B-tree");
    u64 most_below = (node_bytes - overhead) / record_bytes;
    count_bytes = bytes_to_hold(most_below);
    for (u64 level = 1; level <= depth; ++level) {
      const u64 pointer = pointer_bytes(level);
      if (node_bytes < overhead + pointer) damaged("a B-tree");
      const u64 most = (node_bytes - overhead - pointer) / (record_bytes + pointer);
      most_below = plus(times(most + 1, most_below), most);
      total_bytes.push_back(bytes_to_hold(most_below));
    }
  }

  void walk(u64 address, u64 depth, u64 records) {
    if (records > node_bytes) damaged("a B-tree");
    visited.add(address);
    const u64 children = depth ? records + 1 : 0;
    const u64 size = 6 + records * record_bytes + (depth ? children * pointer_bytes(depth) : 0);
    Cursor node = in.checked_block(address, size, depth ? "BTIN" : "BTLF");
    node.skip(2);
    for (u64 i = 0; i < records; ++i) visit(node.part(record_bytes));
    for (u64 i = 0; i < children; ++i) {
      const u64 child = in.address(node), its_records = node.little(count_bytes);
      node.skip(total_bytes[depth - 1]);
      walk(child, depth - 1, its_records);
    }
  }
};

}  // namespace

void walk_btree1(const Container& in, u64 root, unsigned type, u64 key_bytes,
                 const std::function<void(Cursor, u64)>& visit) {
  const u64 lead = 8 + 2 * in.offset_bytes;
  constexpr int any_level = -1;
  std::vector<std::pair<u64, int>> pending{{root, any_level}};
  Visited visited;
  while (!pending.empty()) {
    const auto [address, expected] = pending.back();
    pending.pop_back();
    visited.add(address);
    Cursor head = in.signed_block(address, lead, "TREE");
    const unsigned its_type = head.byte();
    const int level = head.byte();
    if (its_type != type || (expected != any_level && level != expected)) damaged("a B-tree");
    const u64 entries = head.little(2);
    Cursor node = in.file.read(address + lead, entries * (key_bytes + in.offset_bytes));
    while (node.left()) {
      Cursor key = node.part(key_bytes);
      const u64 child = in.address(node);
      if (level)
        pending.emplace_back(child, level - 1);
      else
        visit(std::move(key), child);
    }
  }
}

void walk_btree2(const Container& in, u64 header, const std::function<void(Cursor)>& visit) {
  Cursor head = in.checked_block(header, 18 + in.offset_bytes + in.length_bytes, "BTHD");
  head.skip(2);
  Tree2 tree{in, visit, head.little(4), head.little(2)};
  const u64 depth = head.little(2);
  if (depth > most_depth) damaged("a B-tree");
  head.skip(2);
  const u64 root = in.address(head), records = head.little(2);
  tree.find_widths(depth);
  if (root != nowhere) tree.walk(root, depth, records);
}

}  // namespace sstclim::headers::hdf5
