#include "source/ftrace/dat_layout.h"

#include <set>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

enum DatOption : uint16_t {
  kDoneOption = 0,
  kBufferOption = 3,
  kClockOption = 4,
  kUnameOption = 5,
  kOffsetOption = 7,
  kClockScaleOption = 14,
  kHeadersOption = 16,
  kFormatsOption = 18,
  kNamesOption = 21,
};

constexpr size_t kTagBytes = 10;
constexpr uint32_t kLargestBlockBytes = 256 * kMiB;

class DatLayoutReader {
 public:
  explicit DatLayoutReader(Bytes file) : file_(file) {}

  DatLayout read() {
    EndianReader reader = read_tracing_start(file_, layout_.metadata);
    const std::string version = layout_.metadata.version;
    if (version != "6" && version != "7")
      fail("it has version {}, and sonde reads 6 and 7", version);
    try {
      version == "6" ? read_version_6() : read_version_7(reader);
    } catch (const Error& error) {
      if (layout_.buffers.empty()) {
        fail("it is truncated or damaged before the place of its events is given: {}",
             error.what());
      }
      layout_.problem = error.what();
    }
    return std::move(layout_);
  }

 private:
  EndianReader reader_of(Bytes bytes, uint64_t offset = 0) const {
    EndianReader reader(bytes, layout_.metadata.is_big_endian);
    reader.seek(offset);
    return reader;
  }

  void read_names(EndianReader& reader) {
    for_each_line(as_text(reader.take(reader.u64())), [&](std::string_view line) {
      if (const auto tid = parse_integer<int32_t>(take_word(line)))
        layout_.names[*tid] = trim(line);
    });
  }

  // Those that both versions have.
  void read_option(uint16_t id, Bytes content) {
    std::string_view text = text_before_nul(content);
    if (id == kOffsetOption)
      layout_.clock_offset_ns += parse_integer<int64_t>(trim(text)).value_or(0);
    if (id == kClockOption && contains(text, "[")) {
      take_until(text, '[');
      chosen_clock_ = take_until(text, ']');
    }
    if (id == kUnameOption) {  // SYSTEM HOST RELEASE MACHINE
      take_word(text);
      take_word(text);
      layout_.metadata.kernel_release = take_word(text);
      layout_.arch_name = take_word(text);
    }
    if (id == kClockScaleOption) {
      EndianReader reader = reader_of(content);
      layout_.clock_multiplier = reader.u32();
      layout_.clock_shift = reader.u32() % 64;
    }
  }

  void read_version_6() {
    EndianReader reader = read_leading_blocks(file_, layout_.metadata);
    reader.skip(reader.u32());  // kallsyms
    reader.skip(reader.u32());  // printk formats
    read_names(reader);
    const uint32_t cpu_count = reader.u32();
    std::vector<Bytes> instances;
    if (as_text(EndianReader(reader).take(kTagBytes)).starts_with("options")) {
      reader.skip(kTagBytes);
      while (const uint16_t id = reader.u16()) {
        const Bytes content = reader.take(reader.u32());
        id == kBufferOption ? instances.push_back(content) : read_option(id, content);
      }
    }
    read_cpu_table(reader, "", cpu_count);
    for (const Bytes instance : instances) {
      EndianReader option = reader_of(instance);
      EndianReader table = reader_of(file_, option.u64());
      read_cpu_table(table, option.c_string(), cpu_count);
    }
  }

  void read_cpu_table(EndianReader& reader, std::string_view name, uint32_t cpu_count) {
    const std::string_view tag = as_text(reader.take(kTagBytes));
    if (tag.starts_with("latency")) fail("it holds the text of a latency tracer, not events");
    if (!tag.starts_with("flyrecord")) fail("the table of its CPUs is missing");
    DatLayout::Buffer buffer{std::string(name), chosen_clock_, layout_.metadata.page_bytes};
    for (uint32_t cpu = 0; cpu < cpu_count; ++cpu) {
      buffer.cpus.push_back({static_cast<int32_t>(cpu), reader.u64(), reader.u64()});
    }
    layout_.buffers.push_back(std::move(buffer));
  }

  void read_version_7(EndianReader& reader) {
    const std::string_view compression = reader.c_string();
    if (compression == "zstd" || compression == "zlib") {
      layout_.compression = compression == "zstd" ? Compression::kZstd : Compression::kZlib;
    } else if (compression != "none") {
      fail("it is compressed with {}", printable(compression));
    }
    reader.c_string();  // the version of that library
    std::set<uint64_t> seen;
    for (uint64_t offset = reader.u64(); offset != 0 && seen.insert(offset).second;) {
      offset = read_options_section(offset);
    }
  }

  // Returns the offset of the next one, or 0.
  uint64_t read_options_section(uint64_t offset) {
    const std::vector<uint8_t> options = read_section(offset);
    for (EndianReader reader = reader_of(options);;) {
      const uint16_t id = reader.u16();
      const Bytes content = reader.take(reader.u32());
      EndianReader option = reader_of(content);
      if (id == kDoneOption) return option.u64();
      if (id == kBufferOption) read_buffer_option(option);
      read_option(id, content);
      if (id != kHeadersOption && id != kFormatsOption && id != kNamesOption) continue;
      const std::vector<uint8_t> section = read_section(option.u64());
      EndianReader block = reader_of(section);
      if (id == kHeadersOption) read_page_headers(block, layout_.metadata);
      if (id == kFormatsOption) read_event_formats(block, layout_.metadata);
      if (id == kNamesOption) read_names(block);
    }
  }

  // Returns whether the section is compressed, and leaves `reader` at its size.
  bool read_section_header(EndianReader& reader) const {
    reader.u16();  // its id
    const bool is_compressed = (reader.u16() & 1) != 0;
    reader.u32();  // its name
    if (is_compressed && !layout_.compression) fail("a section is compressed, but not with what");
    return is_compressed;
  }

  std::vector<uint8_t> read_section(uint64_t offset) const {
    EndianReader reader = reader_of(file_, offset);
    const bool is_compressed = read_section_header(reader);
    const uint64_t size = reader.u64();
    std::vector<uint8_t> plain;
    if (is_compressed) {
      read_compressed_block(reader, *layout_.compression, plain);
    } else {
      const Bytes content = reader.take(size);
      plain.assign(content.begin(), content.end());
    }
    return plain;
  }

  void read_buffer_option(EndianReader& option) {
    EndianReader section = reader_of(file_, option.u64());
    DatLayout::Buffer buffer{std::string(option.c_string()), std::string(option.c_string()),
                             option.u32(), read_section_header(section)};
    for (uint32_t left = option.u32(); left > 0; --left) {
      buffer.cpus.push_back({static_cast<int32_t>(option.u32()), option.u64(), option.u64()});
    }
    layout_.buffers.push_back(std::move(buffer));
  }

  Bytes file_;
  DatLayout layout_;
  std::string chosen_clock_;
};

}  // namespace

DatLayout read_dat_layout(Bytes file) { return DatLayoutReader(file).read(); }

void read_compressed_block(EndianReader& reader, Compression compression,
                           std::vector<uint8_t>& plain) {
  const uint32_t compressed_bytes = reader.u32();
  const uint32_t plain_bytes = reader.u32();
  const Bytes compressed = reader.take(compressed_bytes);
  if (plain_bytes > kLargestBlockBytes) fail("a block claims to hold {} bytes", plain_bytes);
  plain.resize(plain_bytes);
  decompress_into(compression, compressed, plain);
}

}  // namespace sonde
