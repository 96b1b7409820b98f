#include "import/gperftools_reader.h"

#include <cmath>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/heap_sampling.h"
#include "base/text.h"
#include "import/code_builder.h"
#include "import/pprof_columns.h"
#include "import/raw_addresses.h"
#include "os/procfs.h"

namespace sonde {
namespace {

constexpr std::string_view kHeapProfileStart = "heap profile:";

// A CPU profile starts with the words 0, 3 and 0. Returns their size, or 0 for another file.
size_t word_bytes_of(std::string_view start) {
  for (const size_t size : {4, 8}) {
    std::string head(3 * size, '\0');
    head[size] = 3;
    if (start.starts_with(head)) return size;
  }
  return 0;
}

class GperftoolsReader {
 public:
  GperftoolsReader(const FileFinder& finder, int64_t written_unix_ns)
      : raw_(profile_, finder), written_unix_ns_(written_unix_ns) {}

  // Each record is a count, a depth and addresses. One of depth 1 at address 0 ends them.
  Profile read_cpu(std::string_view bytes, size_t word_bytes) {
    QuietByteReader reader(as_bytes(bytes));
    const auto word = [&] { return word_bytes == 8 ? reader.u64() : reader.u32(); };
    reader.skip(3 * word_bytes);
    const auto period_us = static_cast<int64_t>(std::min<uint64_t>(word(), INT32_MAX));
    word();
    for (;;) {
      Row row{{static_cast<int64_t>(word() & INT64_MAX)}};
      for (uint64_t left = word(); left > 0 && reader.ok(); --left) row.addresses.push_back(word());
      if (!reader.ok()) {
        fail(
            "it is cut short, and so lacks its mappings; gperftools writes them when the program "
            "exits");
      }
      if (row.values[0] == 0 && row.addresses == std::vector<uint64_t>{0}) break;
      if (!row.addresses.empty()) ++row.addresses[0];  // the others are return addresses
      rows_.push_back(std::move(row));
    }
    return finish(
        {.types = {{"samples", "count"}}, .period_type = {"cpu", "us"}, .period = period_us},
        as_text(reader.take_rest()));
  }

  // "LIVE: BYTES [TOTAL: BYTES] @ ADDRESS...", under a line of the sums and the kind of profile.
  Profile read_heap(std::string_view text) {
    const std::string_view head = trim(take_until(text, '\n'));
    std::string_view kind = trim(head.substr(head.rfind('@') + 1));
    const std::string_view name = take_until(kind, '/');
    if (name == "heap") {
      fail("it is Go's heap profile as text; fetch it without debug=1");
    }
    if (name != "heapprofile" && name != "heap_v2" && name != "heapz_v2") {
      fail("it is a heap profile of the kind \"{}\"; convert it with `pprof -proto`",
           printable(name));
    }
    const int64_t sample_bytes = std::max(parse_integer<int32_t>(kind).value_or(0), 0);
    bool has_totals = false;
    for (std::string_view line;
         !(line = trim(take_until(text, '\n'))).starts_with("MAPPED_LIBRARIES") &&
         !line.starts_with("--- Memory map");) {
      if (text.empty()) fail("it is cut short, and so lacks its mappings");
      if (line.empty() || line.starts_with('#')) continue;
      const Row& row = rows_.emplace_back(parse_heap_row(line, sample_bytes));
      has_totals |= row.values[2] > row.values[0];
    }
    // A sampled profile repeats the live figures in place of the totals.
    has_totals |= sample_bytes == 0;
    return finish({.types = {{"inuse_objects"},
                             {"inuse_space"},
                             {has_totals ? "alloc_objects" : ""},
                             {has_totals ? "alloc_space" : ""}},
                   .period_type = {"space", "bytes"},
                   .period = sample_bytes,
                   .tool = "gperftools"},
                  text);
  }

 private:
  struct Row {
    std::vector<int64_t> values;
    std::vector<uint64_t> addresses;  // innermost first
  };

  static Row parse_heap_row(std::string_view line, int64_t sample_bytes) {
    const std::string shown = printable(line.substr(0, 60));
    Row row;
    for (const char end : {':', '[', ':', ']'}) {
      const std::optional<int64_t> value = parse_integer<int64_t>(trim(take_until(line, end)));
      if (value < 0) fail("the line \"{}\" lacks its four counts", shown);
      row.values.push_back(*value);
    }
    for (size_t at = 0; sample_bytes > 1 && at < 4; at += 2) {
      const auto blocks = static_cast<double>(row.values[at]);
      const auto bytes = static_cast<double>(row.values[at + 1]);
      if (blocks == 0 || bytes == 0) continue;
      const double chance = chance_of_sample(bytes / blocks, sample_bytes);
      row.values[at] = static_cast<int64_t>(std::min(blocks / chance, 1e18));
      row.values[at + 1] = static_cast<int64_t>(std::min(bytes / chance, 1e18));
    }
    take_until(line, '@');
    while (const auto address = parse_integer<uint64_t>(take_word(line), 16)) {
      row.addresses.push_back(*address);
    }
    return row;
  }

  // "START-END PERMISSIONS OFFSET DEVICE INODE PATH"
  void add_mapping(const MemoryMapping& mapping) {
    if (!mapping.executable) return;
    const std::string path = repair_utf8(trim(mapping.path));
    if (profile_.recording.name.empty()) profile_.recording.name = base_name(path);
    // A program that was built again often gets the same inode.
    const UniqueFd file = open_regular_file(path);
    const bool is_newer = file && file_modified_unix_ns(file.get()) > written_unix_ns_;
    raw_.add_mapping({.range = mapping.range,
                      .file_offset = mapping.file_offset,
                      .path = path,
                      .inode = is_newer ? UINT64_MAX : mapping.inode});
  }

  Profile finish(const PprofColumns::Description& description, std::string_view mappings) {
    for (const MemoryMapping& mapping : parse_mappings(mappings)) add_mapping(mapping);
    const PprofColumns columns(description, profile_);
    Thread& thread = profile_.threads[add_only_thread(profile_, profile_.recording.name)];
    for (const Row& row : rows_) {
      StackId stack;
      for (size_t at = row.addresses.size(); at-- > 0;) {
        if (row.addresses[at] != 0) {
          stack = code_.call(stack, raw_.frame_at({row.addresses[at] - 1}));
        }
      }
      columns.add_row(thread, stack, row.values);
    }
    return std::move(profile_);
  }

  Profile profile_ = make_imported_profile();
  CodeBuilder code_{profile_};
  RawAddresses raw_;
  const int64_t written_unix_ns_;
  std::vector<Row> rows_;
};

}  // namespace

bool looks_like_gperftools(InputFile& input) {
  const std::string_view start = input.peek(32);
  return start.starts_with(kHeapProfileStart) || word_bytes_of(start) != 0;
}

Profile read_gperftools(InputFile& input, const FileFinder& finder) {
  GperftoolsReader reader(finder, input.modified_unix_ns());
  const std::string bytes = input.read_rest();
  const size_t word_bytes = word_bytes_of(bytes);
  return word_bytes != 0 ? reader.read_cpu(bytes, word_bytes) : reader.read_heap(bytes);
}

}  // namespace sonde
