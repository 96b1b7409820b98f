#include "source/ftrace/dat_layout.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "source/ftrace/trace_info.h"

namespace sonde {
namespace {

// A section has the id of the option that points to it.
enum DatOption : uint16_t {
  kDoneOption = 0,
  kBufferOption = 3,
  kClockOption = 4,
  kUnameOption = 5,
  kOffsetOption = 7,
  kCpuCountOption = 8,
  kClockScaleOption = 14,
  kHeadersOption = 16,
  kFormatsOption = 18,
  kNamesOption = 21,
};

constexpr size_t kTagBytes = 10;
constexpr size_t kSectionHeaderBytes = 16;
// Only nearly empty pages shrink more than this, and a block has few of them.
constexpr uint64_t kBestCompressionRatio = 256;
constexpr uint64_t kMostBytesOfEmptyPages = 16 * kMiB;
constexpr uint64_t kMostUnpackedBytes = 2048 * kMiB;
constexpr size_t kMostBuffers = 1024;

// These two return where the data of the CPU that starts at `at` ends, or `end` if it is cut.

uint64_t end_of_chunks(EndianReader& file, uint64_t at, uint64_t end) {
  file.seek(at);
  for (uint32_t chunks = file.u32(); chunks > 0; --chunks) {
    if (file.remaining() < 2 * sizeof(uint32_t)) return end;
    const uint64_t rest_bytes = uint64_t{file.u32()} + sizeof(uint32_t);
    if (file.remaining() < rest_bytes) return end;
    file.skip(rest_bytes);
  }
  return file.position();
}

// Each page starts with its time, which goes back only where the next CPU begins.
uint64_t end_of_pages(EndianReader& file, uint64_t at, uint64_t end, uint32_t page_bytes) {
  const uint64_t file_bytes = file.position() + file.remaining();
  for (uint64_t time = 0; at + sizeof(uint64_t) <= std::min(end, file_bytes); at += page_bytes) {
    file.seek(at);
    const uint64_t earlier = std::exchange(time, file.u64());
    if (time < earlier) return at;
  }
  return end;
}

// Version 7 says where each CPU's data is only after that data, so a truncated file has lost the
// table. This rebuilds it from the data between two offsets, of which `end` may lie past the end
// of the file. The data does not name its CPU: they are numbered in order.
std::vector<DatLayout::CpuData> search_cpu_data(EndianReader file, const DatLayout::Buffer& buffer,
                                                uint64_t begin, uint64_t end) {
  const uint64_t readable_end = std::min<uint64_t>(end, file.position() + file.remaining());
  std::vector<DatLayout::CpuData> cpus;
  for (uint64_t at = begin; cpus.size() < kMostTracedCpus;) {
    at += (buffer.page_bytes - at % buffer.page_bytes) % buffer.page_bytes;
    if (at + sizeof(uint64_t) > readable_end) break;
    const uint64_t next = buffer.is_compressed ? end_of_chunks(file, at, end)
                                               : end_of_pages(file, at, end, buffer.page_bytes);
    cpus.push_back({static_cast<int32_t>(cpus.size()), at, next - at});
    at = next;
  }
  return cpus;
}

class DatLayoutReader {
 public:
  explicit DatLayoutReader(Bytes file) : file_(file) {}

  DatLayout read() {
    EndianReader reader = read_tracing_start(file_, layout_.metadata);
    const std::string version = layout_.metadata.version;
    if (version != "6" && version != "7") {
      fail("it has version {}, and sonde reads 6 and 7", version);
    }
    try {
      version == "6" ? read_version_6() : read_version_7(reader);
    } catch (const Error& error) {
      layout_.problem = error.what();
    }
    if (layout_.buffers.empty() && layout_.problem.empty()) layout_.problem = "it lists no buffer";
    if (!layout_.problem.empty() && first_section_) search_sections(*first_section_);
    if (layout_.buffers.empty()) {
      fail("it is truncated or damaged before its first event: {}", layout_.problem);
    }
    return std::move(layout_);
  }

 private:
  EndianReader reader_of(Bytes bytes, uint64_t offset = 0) const {
    EndianReader reader(bytes, layout_.metadata.is_big_endian);
    reader.seek(offset);
    return reader;
  }

  void add_buffer(DatLayout::Buffer buffer) {
    if (layout_.buffers.size() == kMostBuffers) {
      fail("it has more buffers than the limit of {}", kMostBuffers);
    }
    layout_.buffers.push_back(std::move(buffer));
  }

  void read_names(EndianReader& reader) {
    for_each_line(as_text(reader.take(reader.u64())), [&](std::string_view line) {
      if (const auto tid = parse_integer<int32_t>(take_word(line))) {
        layout_.names[*tid] = trim(line);
      }
    });
  }

  // Options of both versions.
  void read_option(uint16_t id, Bytes content) {
    std::string_view text = text_before_nul(content);
    if (id == kOffsetOption) {
      layout_.clock_offset_ns += parse_integer<int64_t>(trim(text)).value_or(0);
    }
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
    if (id == kCpuCountOption) cpu_count_ = std::min(reader_of(content).u32(), kMostTracedCpus);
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
    if (cpu_count > kMostTracedCpus) {
      fail("it claims to have {} CPUs, past the limit of {}", cpu_count, kMostTracedCpus);
    }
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
    add_buffer(std::move(buffer));
  }

  void read_version_7(EndianReader& reader) {
    const std::string_view compression = reader.c_string();
    if (compression == "zstd" || compression == "zlib") {
      layout_.compression = compression == "zstd" ? Compression::kZstd : Compression::kZlib;
    } else if (compression != "none") {
      fail("it is compressed with {}", printable(compression));
    }
    reader.c_string();  // the version of that library
    uint64_t offset = reader.u64();
    first_section_ = reader.position();
    while (offset != 0 && !seen_sections_.contains(offset)) offset = read_options_section(offset);
  }

  // Sections lie end to end, so they can be found without the options that point to them.
  void search_sections(uint64_t offset) {
    std::vector<uint64_t> buffer_sections;
    while (offset + kSectionHeaderBytes <= file_.size()) {
      const uint16_t id = reader_of(file_, offset).u16();
      try {
        if (id == kBufferOption) buffer_sections.push_back(offset);
        if (id == kDoneOption && !seen_sections_.contains(offset)) read_options_section(offset);
        read_metadata_section(id, offset);
      } catch (const Error&) {
        // Ignored: the next section may be good, and the warning is given already.
      }
      offset = end_of_section(offset);
    }
    for (const uint64_t section : buffer_sections) {
      if (!seen_sections_.contains(section)) guess_buffer(section);
    }
  }

  // Past the end of the file if it is cut, or if its writer never came back to give the size.
  uint64_t end_of_section(uint64_t offset) const {
    EndianReader reader = reader_of(file_, offset + kSectionHeaderBytes - sizeof(uint64_t));
    const uint64_t size = reader.u64();
    const bool is_unfinished = size == 0 && !seen_sections_.contains(offset);
    return is_unfinished || size > reader.remaining() ? file_.size() + 1 : reader.position() + size;
  }

  void guess_buffer(uint64_t offset) {
    if (layout_.metadata.page_bytes < kSmallestPageBytes) return;
    const size_t number = layout_.buffers.size();
    DatLayout::Buffer buffer{.name = number == 0 ? "" : fmt::format("unnamed-{}", number),
                             .clock = chosen_clock_,
                             .page_bytes = layout_.metadata.page_bytes,
                             .is_compressed = layout_.compression.has_value(),
                             .is_guessed = true};
    const uint64_t end = end_of_section(offset);
    buffer.cpus = search_cpu_data(reader_of(file_), buffer, offset + kSectionHeaderBytes, end);
    if (buffer.cpus.empty()) return;
    // A CPU that is cut off altogether may have run any task.
    for (size_t cpu = buffer.cpus.size(); end > file_.size() && cpu < cpu_count_; ++cpu) {
      buffer.cpus.push_back({static_cast<int32_t>(cpu), file_.size(), 1});
    }
    add_buffer(std::move(buffer));
  }

  // Returns the next section's offset, or 0.
  uint64_t read_options_section(uint64_t offset) {
    seen_sections_.insert(offset);
    const std::vector<uint8_t> options = read_section(offset);
    for (EndianReader reader = reader_of(options);;) {
      const uint16_t id = reader.u16();
      const Bytes content = reader.take(reader.u32());
      EndianReader option = reader_of(content);
      if (id == kDoneOption) return option.u64();
      if (id == kBufferOption) read_buffer_option(option);
      read_option(id, content);
      if (option.remaining() >= sizeof(uint64_t)) read_metadata_section(id, option.u64());
    }
  }

  void read_metadata_section(uint16_t id, uint64_t offset) {
    if (id != kHeadersOption && id != kFormatsOption && id != kNamesOption) return;
    if (!seen_sections_.insert(offset).second) return;
    try {
      const std::vector<uint8_t> section = read_section(offset);
      EndianReader block = reader_of(section);
      if (id == kHeadersOption) read_page_headers(block, layout_.metadata);
      if (id == kFormatsOption) read_event_formats(block, layout_.metadata);
      if (id == kNamesOption) read_names(block);
    } catch (const Error& error) {
      if (layout_.problem.empty()) layout_.problem = error.what();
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
    const uint64_t offset = option.u64();
    EndianReader section = reader_of(file_, offset);
    DatLayout::Buffer buffer{std::string(option.c_string()), std::string(option.c_string()),
                             option.u32(), read_section_header(section)};
    for (uint32_t left = option.u32(); left > 0; --left) {
      const uint32_t cpu = option.u32();
      if (cpu >= kMostTracedCpus || buffer.cpus.size() == kMostTracedCpus) {
        fail("the table of its CPUs goes past the limit of {}, at number {}", kMostTracedCpus, cpu);
      }
      buffer.cpus.push_back({static_cast<int32_t>(cpu), option.u64(), option.u64()});
    }
    seen_sections_.insert(offset);
    add_buffer(std::move(buffer));
  }

  Bytes file_;
  DatLayout layout_;
  std::string chosen_clock_;
  // Of version 7.
  std::optional<uint64_t> first_section_;
  std::set<uint64_t> seen_sections_;
  uint32_t cpu_count_ = 0;
};

}  // namespace

DatLayout read_dat_layout(Bytes file) { return DatLayoutReader(file).read(); }

void read_compressed_block(EndianReader& reader, Compression compression,
                           std::vector<uint8_t>& plain, size_t held_at_once) {
  const uint32_t compressed_bytes = reader.u32();
  const uint32_t plain_bytes = reader.u32();
  const Bytes compressed = reader.take(compressed_bytes);
  const uint64_t most_bytes =
      std::min(kMostBytesOfEmptyPages + kBestCompressionRatio * compressed_bytes,
               kMostUnpackedBytes / held_at_once);
  if (plain_bytes > most_bytes) {
    fail("a block claims to hold {} bytes, past its limit of {}", plain_bytes, most_bytes);
  }
  plain.resize(plain_bytes);
  decompress_into(compression, compressed, plain);
}

}  // namespace sonde
