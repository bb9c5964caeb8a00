// What all of HDF5's structures share: addresses, signatures, checksums and object headers.
// Names and field orders follow the HDF5 File Format Specification, version 3.
#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "../file.h"

namespace sstclim::headers::hdf5 {

constexpr u64 nowhere = ~u64{0};

std::uint32_t lookup3(std::string_view bytes);  // Jenkins's hash: for checksums and for names

inline unsigned floor_log2(u64 value) { return 63 - __builtin_clzll(value | 1); }
inline bool is_power_of_two(u64 value) { return value && !(value & (value - 1)); }
inline u64 bytes_to_hold(u64 value) { return floor_log2(value) / 8 + 1; }

// Ends a walk that a damaged address has turned into a loop.
class Visited {
 public:
  void add(u64 address) {
    if (!seen.insert(address).second) damaged("a chain of addresses");
  }

 private:
  std::unordered_set<u64> seen;
};

struct Message {
  enum Type : unsigned {
    dataspace = 1,
    link_info = 2,
    datatype = 3,
    old_fill = 4,
    fill = 5,
    link = 6,
    external_files = 7,
    layout = 8,
    filters = 11,
    attribute = 12,
    continuation = 16,
    symbol_table = 17,
    attribute_info = 21,
  };
  unsigned type;
  bool shared;  // the body only says where the real message is
  Cursor body;
};

struct Object {
  std::vector<Message> messages;

  const Message* find(Message::Type type) const;
  std::optional<Cursor> body(Message::Type type) const;
};

// An HDF5 file, by its superblock. Addresses here count from the start of the file, and so
// include any user block.
struct Container {
  File& file;
  u64 base = 0, offset_bytes = 8, length_bytes = 8, root = nowhere;

  static std::optional<Container> open(File& file);

  u64 address(Cursor& from) const;
  u64 length(Cursor& from) const { return from.little(length_bytes); }

  // What follows `signature` in the `size` bytes at `address`.
  Cursor signed_block(u64 address, u64 size, std::string_view signature) const;
  // The same where a checksum of those bytes comes next.
  Cursor checked_block(u64 address, u64 size, std::string_view signature) const;

  Object object(u64 address) const;
};

}  // namespace sstclim::headers::hdf5
