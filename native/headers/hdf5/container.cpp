#include "container.h"

#include <cstring>

namespace sstclim::headers::hdf5 {
namespace {

constexpr std::string_view magic = "\x89HDF\r\n\x1a\n";
constexpr size_t most_messages = 1 << 20;

std::uint32_t rotate(std::uint32_t x, int by) { return x << by | x >> (32 - by); }

std::uint32_t word(const unsigned char* p) {
  return p[0] | p[1] << 8 | p[2] << 16 | std::uint32_t{p[3]} << 24;
}

void read_superblock(Container& container) {
  File& file = container.file;
  Cursor block = file.read_up_to(container.base, 128);
  if (block.left() < 128) throw Fault{Fault::Kind::truncated, "", container.base + 128};
  block.skip(magic.size());
  const unsigned version = block.byte();
  if (version > 3) damaged("the superblock");
  if (version < 2) block.skip(4);
  const u64 offsets = container.offset_bytes = block.byte();
  const u64 lengths = container.length_bytes = block.byte();
  for (u64 width : {offsets, lengths}) {
    if (width != 2 && width != 4 && width != 8) damaged("the superblock");
  }
  if (version < 2) {
    block.skip(version == 0 ? 9 : 13);
  } else {
    container.checked_block(container.base, 12 + 4 * offsets, magic);
    if (block.byte() & 1 && version == 3) damaged("its writer did not close it");
  }
  const u64 stated_base = block.little(offsets);
  block.skip(offsets);
  const u64 end = block.little(offsets);
  if (end < stated_base) damaged("the superblock");
  const u64 needed = plus(end - stated_base, container.base);
  if (needed > file.size) throw Fault{Fault::Kind::truncated, "", needed};
  if (version < 2) block.skip(offsets + lengths);
  container.root = container.address(block);
}

}  // namespace

std::uint32_t lookup3(std::string_view bytes) {
  std::uint32_t a = 0xdeadbeef + std::uint32_t(bytes.size()), b = a, c = a;
  if (bytes.empty()) return c;
  const auto absorb = [&](const void* twelve) {
    const auto* p = static_cast<const unsigned char*>(twelve);
    a += word(p), b += word(p + 4), c += word(p + 8);
  };
  const auto mix = [](auto& x, auto& y, auto& z, int by) { x = (x - z) ^ rotate(z, by), z += y; };
  for (; bytes.size() > 12; bytes.remove_prefix(12)) {
    absorb(bytes.data());
    mix(a, b, c, 4), mix(b, c, a, 6), mix(c, a, b, 8);
    mix(a, b, c, 16), mix(b, c, a, 19), mix(c, a, b, 4);
  }
  char tail[12] = {};
  std::memcpy(tail, bytes.data(), bytes.size());
  absorb(tail);
  const auto finish = [](auto& x, auto y, int by) { x = (x ^ y) - rotate(y, by); };
  finish(c, b, 14), finish(a, c, 11), finish(b, a, 25), finish(c, b, 16);
  finish(a, c, 4), finish(b, a, 14), finish(c, b, 24);
  return c;
}

const Message* Object::find(Message::Type type) const {
  for (const Message& message : messages) {
    if (message.type == type) return &message;
  }
  return nullptr;
}

std::optional<Cursor> Object::body(Message::Type type) const {
  const Message* message = find(type);
  if (!message) return std::nullopt;
  if (message->shared) unsupported("a shared message");
  return message->body;
}

std::optional<Container> Container::open(File& file) {
  for (u64 base = 0; base < file.size; base = base ? 2 * base : 512) {
    if (file.read_up_to(base, magic.size()).rest() != magic) continue;
    Container container{file, base};
    read_superblock(container);
    return container;
  }
  return std::nullopt;
}

u64 Container::address(Cursor& from) const {
  const u64 value = from.little(offset_bytes);
  return value == nowhere >> (64 - 8 * offset_bytes) ? nowhere : plus(base, value);
}

Cursor Container::signed_block(u64 address, u64 size, std::string_view signature) const {
  Cursor block = file.read(address, size);
  if (block.take(signature.size()) != signature) damaged("a signature");
  return block;
}

Cursor Container::checked_block(u64 address, u64 size, std::string_view signature) const {
  Cursor whole = file.read(address, plus(size, 4));
  Cursor block = whole.part(size);
  if (lookup3(block.rest()) != whole.little(4)) damaged("a checksum");
  if (block.take(signature.size()) != signature) damaged("a signature");
  return block;
}

Object Container::object(u64 start) const {
  Cursor prefix = file.read_up_to(start, 40);
  const bool modern = prefix.rest().substr(0, 5) == "OHDR\2";
  u64 order_bytes = 0;
  std::vector<Cursor> blocks;
  if (modern) {
    prefix.skip(5);
    const unsigned flags = prefix.byte();
    order_bytes = flags & 4 ? 2 : 0;
    prefix.skip((flags & 32 ? 16 : 0) + (flags & 16 ? 4 : 0));
    const u64 size = prefix.little(1 << (flags & 3)), lead = prefix.position() - start;
    blocks.push_back(checked_block(start, plus(lead, size), ""));
    blocks.back().skip(lead);
  } else {
    if (prefix.byte() != 1) damaged("an object header");
    prefix.skip(7);
    blocks.push_back(file.read(start + 16, prefix.little(4)));
  }

  Object object;
  object.messages.reserve(24);
  Visited visited;
  for (size_t next = 0; next < blocks.size(); ++next) {
    Cursor block = blocks[next];
    while (block.left() >= (modern ? 4 + order_bytes : 8)) {
      const unsigned type = block.little(modern ? 1 : 2);
      const u64 size = block.little(2);
      const bool shared = block.byte() & 2;
      block.skip(modern ? order_bytes : 3);
      Cursor body = block.part(size);
      if (type == Message::continuation) {
        const u64 at = address(body), bytes = length(body);
        visited.add(at);
        blocks.push_back(modern ? checked_block(at, bytes - 4, "OCHK") : file.read(at, bytes));
      } else if (type) {
        object.messages.push_back({type, shared, std::move(body)});
      }
      if (object.messages.size() > most_messages) damaged("an object header");
    }
  }
  return object;
}

}  // namespace sstclim::headers::hdf5
