// HDF5's collections: two kinds of B-tree, two kinds of array and two kinds of heap.
#pragma once

#include <functional>
#include <map>

#include "container.h"

namespace sstclim::headers::hdf5 {

// Calls `visit` with each leaf's children: the key before the child, and the child's address.
void walk_btree1(const Container& in, u64 root, unsigned type, u64 key_bytes,
                 const std::function<void(Cursor, u64)>& visit);

// Calls `visit` with each record, in no particular order.
void walk_btree2(const Container& in, u64 header, const std::function<void(Cursor)>& visit);

// Each calls `visit` with the index and the bytes of every element that has been allocated.
using VisitElement = std::function<void(u64, Cursor)>;
void walk_fixed_array(const Container& in, u64 header, const VisitElement& visit);
void walk_extensible_array(const Container& in, u64 header, const VisitElement& visit);

// Holds the links of a large group, or the attributes of an object that has many.
class FractalHeap {
 public:
  FractalHeap(const Container& in, u64 header);
  Cursor object(Cursor id);

 private:
  const Container& in;
  bool checksums;
  u64 width, first_size, most_direct_size, root, root_rows, offset_bytes, size_bytes;
  std::map<u64, Cursor> direct_blocks;  // by address, once their checksum has been verified

  Cursor direct_block(u64 address, u64 size);
};

// Consumes a variable-length value of `item_bytes` an item, and returns its items.
Cursor global_heap_object(const Container& in, Cursor& value, u64 item_bytes);

}  // namespace sstclim::headers::hdf5
