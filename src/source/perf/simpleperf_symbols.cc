#include "source/perf/simpleperf_symbols.h"

#include <protozero/pbf_reader.hpp>

#include <algorithm>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

enum SimpleperfFileType : uint32_t { kKernelImage, kKernelModule, kElfBinary, kDexFile };

struct SimpleperfFile {
  std::string path;
  uint32_t type = kKernelImage;
  uint64_t code_address = 0;
  uint64_t code_offset = UINT64_MAX;  // of `code_address`; old versions do not say
  std::vector<EmbeddedSymbols::Entry> entries;
};

// Android's compiled Java methods are saved as ELF files, whose symbols have runtime addresses.
bool is_jit_cache(std::string_view path) {
  return contains(path, "_jit_app_cache") || contains(path, "_jit_zygote_cache");
}

void add_simpleperf_file(SimpleperfFile file, SourceInfo& info) {
  using Origin = EmbeddedSymbols::Origin;
  EmbeddedSymbols symbols{.entries = std::move(file.entries)};
  if (file.type == kDexFile) symbols.origin = Origin::kFileStart;
  if ((file.type == kElfBinary && !is_jit_cache(file.path)) || file.type == kKernelModule) {
    const bool has_offset = file.code_offset != UINT64_MAX;
    symbols.origin =
        file.type == kElfBinary && has_offset ? Origin::kFileStart : Origin::kMappingStart;
    symbols.bias = file.code_address - (has_offset ? file.code_offset : 0);
  }
  std::ranges::stable_sort(symbols.entries, {}, &EmbeddedSymbols::Entry::address);
  info.symbols.emplace(file.path, std::move(symbols));
}

EmbeddedSymbols::Entry read_protobuf_symbol(protozero::pbf_reader message) {
  using protozero::pbf_wire_type, protozero::tag_and_type;
  EmbeddedSymbols::Entry entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case tag_and_type(1, pbf_wire_type::varint): entry.address = message.get_uint64(); break;
      case tag_and_type(2, pbf_wire_type::varint): entry.size_bytes = message.get_uint32(); break;
      case tag_and_type(3, pbf_wire_type::length_delimited):
        entry.name = message.get_string();
        break;
      default: message.skip();
    }
  }
  return entry;
}

SimpleperfFile read_protobuf_file(protozero::pbf_reader message) {
  using protozero::pbf_wire_type, protozero::tag_and_type;
  constexpr pbf_wire_type kNested = pbf_wire_type::length_delimited;
  SimpleperfFile file;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case tag_and_type(1, kNested): file.path = message.get_string(); break;
      case tag_and_type(2, pbf_wire_type::varint): file.type = message.get_uint32(); break;
      case tag_and_type(3, pbf_wire_type::varint): file.code_address = message.get_uint64(); break;
      case tag_and_type(4, kNested):
        file.entries.push_back(read_protobuf_symbol(message.get_message()));
        break;
      case tag_and_type(6, kNested):    // of an ELF binary
      case tag_and_type(7, kNested): {  // of a kernel module
        protozero::pbf_reader details = message.get_message();
        file.code_offset = details.next(1, pbf_wire_type::varint) ? details.get_uint64() : 0;
        break;
      }
      default: message.skip();
    }
  }
  return file;
}

}  // namespace

void read_simpleperf_files(Bytes feature, SourceInfo& info) {
  for (ByteReader files(feature); !files.at_end();) {
    ByteReader reader(files.take(files.u32()));
    SimpleperfFile file{std::string(reader.c_string()), reader.u32(), reader.u64()};
    for (uint32_t left = reader.u32(); left > 0; --left) {
      file.entries.push_back({reader.u64(), reader.u32(), std::string(reader.c_string())});
    }
    if (file.type != kDexFile && !reader.at_end()) file.code_offset = reader.u64();
    add_simpleperf_file(std::move(file), info);
  }
}

void read_simpleperf_protobuf_files(Bytes feature, SourceInfo& info) {
  for (ByteReader files(feature); !files.at_end();) {
    const std::string_view message = as_text(files.take(files.u32()));
    try {
      add_simpleperf_file(read_protobuf_file({message.data(), message.size()}), info);
    } catch (const protozero::exception& error) {
      fail("bad symbol table: {}", error.what());
    }
  }
}

}  // namespace sonde
