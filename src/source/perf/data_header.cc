#include "source/perf/data_header.h"

#include <array>

#include "base/byte_reader.h"
#include "base/error.h"
#include "base/file.h"

namespace sonde {
namespace {

constexpr unsigned kDirectoryFeature = 24;

struct FileHeader {
  uint64_t magic;
  uint64_t header_bytes;
  uint64_t event_entry_bytes;
  DataSection events;
  DataSection records;
  DataSection unused;
  std::array<uint64_t, 4> feature_bits;

  bool has_feature(unsigned feature) const {
    return feature_bits[feature / 64] >> feature % 64 & 1;
  }
};

std::string read_data_section(int fd, DataSection section, std::string_view what) {
  std::string content = read_at(fd, section.offset, section.size);
  if (content.size() != section.size) fail("it ends at byte {}, inside {}", file_size(fd), what);
  return content;
}

void read_events(int fd, const FileHeader& header, DataMetadata& metadata) {
  if (header.event_entry_bytes < PERF_ATTR_SIZE_VER0 + sizeof(DataSection)) {
    fail("its header gives {} bytes as the size of an event", header.event_entry_bytes);
  }
  const std::string entries = read_data_section(fd, header.events, "the list of events");
  uint64_t id_bytes = 0;
  for (ByteReader reader(as_bytes(entries)); reader.remaining() >= header.event_entry_bytes;) {
    const Bytes attributes = reader.take(header.event_entry_bytes - sizeof(DataSection));
    const std::string ids = read_data_section(fd, reader.read<DataSection>(), "the list of events");
    id_bytes += ids.size();
    if (id_bytes > file_size(fd)) fail("its lists of event ids overlap");
    metadata.add_event(attributes, as_bytes(ids));
  }
}

// After the records comes a table with a section for each feature bit.
void read_features(int fd, const FileHeader& header, DataMetadata& metadata,
                   Diagnostics& diagnostics) {
  DataSection entry{header.records.offset + header.records.size, sizeof(DataSection)};
  for (unsigned feature = 0; feature < 256; ++feature) {
    if (!header.has_feature(feature)) continue;
    try {
      const std::string place = read_data_section(fd, entry, "a description");
      const auto section = ByteReader(as_bytes(place)).read<DataSection>();
      metadata.add_feature(feature, as_bytes(read_data_section(fd, section, "a description")));
    } catch (const Error&) {
      diagnostics.note(fmt::format(
          "Warning: the description that ends the file is damaged or truncated (the file has {} "
          "bytes), so build ids or event names may be missing.",
          file_size(fd)));
    }
    entry.offset += entry.size;
  }
}

}  // namespace

DataRecords read_data_header(int fd, DataMetadata& metadata, Diagnostics& diagnostics) {
  const std::string bytes = read_data_section(fd, {0, sizeof(FileHeader)}, "the header");
  const auto header = ByteReader(as_bytes(bytes)).read<FileHeader>();
  read_events(fd, header, metadata);
  const uint64_t size = file_size(fd);
  const bool has_all_records = header.records.size != 0 && header.records.offset <= size &&
                               header.records.size <= size - header.records.offset;
  if (has_all_records) read_features(fd, header, metadata, diagnostics);
  return {header.records, header.has_feature(kDirectoryFeature)};
}

}  // namespace sonde
