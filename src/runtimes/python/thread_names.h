#pragma once

#include <string>

#include "runtimes/python/frame_reader.h"

namespace sonde::python {

// Reads the name of a threading.Thread. From 3.14 on, CPython gives it to the kernel itself.
template <class Memory>
class ThreadNameReader {
 public:
  ThreadNameReader(const Interpreter& interpreter, Memory& memory)
      : minor_(interpreter.minor), layout_(interpreter.layout()), reader_(interpreter, memory) {}

  // Empty for a thread of any other origin. It may be running, since its outermost frame stays.
  std::string name_of(uint64_t thread_state) {
    Frame outermost;
    const auto on_frame = [&](const Frame& frame) {
      outermost = frame;
      return true;
    };
    if (!reader_.walk(thread_state, on_frame, [](uint64_t) {}) ||
        !text_of(reader_.read(outermost.code + layout_.name)).ends_with("_bootstrap")) {
      return "";
    }
    return text_of(attribute_of(reader_.read(outermost.address + layout_.locals), "_name"));
  }

 private:
  // The names of an object's attributes are mostly shared with others of its type.
  struct Attributes {
    uint64_t keys = 0;
    uint64_t values = 0;  // 0 if they are beside the keys
  };

  std::string text_of(uint64_t string) {
    std::string text(256, '\0');
    ByteWriter out(text);
    text.resize(reader_.add_text(string, out));
    return text;
  }

  Attributes attributes_of(uint64_t object) {
    constexpr uint64_t kDictOffsetInType = 288;
    const uint64_t values_header_bytes = minor_ >= 13 ? 8 : 0;
    const uint64_t type = reader_.read(object + 8);
    const uint64_t dict =
        reader_.read(minor_ <= 10 ? object + reader_.read(type + kDictOffsetInType) : object - 24);
    if (dict != 0 && dict % 2 == 0) {
      const uint64_t values = reader_.read(dict + 40);
      return {reader_.read(dict + 32), values != 0 ? values + values_header_bytes : 0};
    }
    // From 3.11 on, an object has no dict until someone asks for it.
    const uint64_t values = minor_ == 11   ? reader_.read(object - 32)
                            : minor_ == 12 ? dict + 1
                                           : object + 16 + values_header_bytes;
    return {reader_.read(type + layout_.shared_keys), values};
  }

  uint64_t attribute_of(uint64_t object, std::string_view name) {
    constexpr uint64_t kMostAttributes = 100;  // so an index of the hash table is one byte
    const auto [keys, values] = attributes_of(object);
    const bool has_hashes = minor_ <= 10;
    const uint64_t count = reader_.read(keys + (has_hashes ? 32 : 24));
    const uint64_t first_key =
        has_hashes ? keys + 48 + reader_.read(keys + 8)
                   : keys + 32 + (uint64_t{1} << reader_.template read<uint8_t>(keys + 9) % 64);
    for (uint64_t i = 0; i < std::min(count, kMostAttributes); ++i) {
      const uint64_t key = first_key + i * (has_hashes ? 24 : 16);
      if (text_of(reader_.read(key)) == name) {
        return reader_.read(values ? values + 8 * i : key + 8);
      }
    }
    return 0;
  }

  const uint32_t minor_;
  const Layout& layout_;
  FrameReader<Memory> reader_;
};

}  // namespace sonde::python
