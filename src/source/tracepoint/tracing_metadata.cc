#include "source/tracepoint/tracing_metadata.h"

#include "base/error.h"
#include "base/text.h"
#include "source/tracepoint/tracepoint_events.h"

namespace sonde {

EndianReader read_tracing_start(Bytes bytes, TracingMetadata& metadata) {
  ByteReader start(bytes);
  if (as_text(start.take(kTracingMagic.size())) != kTracingMagic) fail("it is no trace");
  metadata.version = start.c_string();
  metadata.is_big_endian = start.u8() != 0;
  start.u8();  // the size of a long in the recording tool, which may not be the kernel's
  EndianReader reader(bytes, metadata.is_big_endian);
  reader.seek(start.position());
  metadata.page_bytes = reader.u32();
  return reader;
}

void read_page_headers(EndianReader& reader, TracingMetadata& metadata) {
  if (reader.c_string() != "header_page") fail("the description of its pages is missing");
  const TracepointFormat page(as_text(reader.take(reader.u64())));
  metadata.kernel_long_bytes = page.field("commit").size == 4 ? 4 : 8;
  reader.c_string();  // "header_event"
  reader.skip(reader.u64());
}

// A trace describes thousands of events, of which we need a dozen.
void read_event_formats(EndianReader& reader, TracingMetadata& metadata) {
  for (uint32_t systems = reader.u32(); systems > 0; --systems) {
    const std::string_view system = reader.c_string();
    for (uint32_t events = reader.u32(); events > 0; --events) {
      const std::string_view text = as_text(reader.take(reader.u64()));
      std::string_view words = text;
      take_word(words);  // "name:"
      const std::string_view name = take_word(words);
      if (tracepoint_named(name)) metadata.formats.emplace_back(text);
      take_word(words);  // "ID:"
      if (const auto id = parse_integer<uint64_t>(take_word(words))) {
        metadata.names[*id] = fmt::format("{}:{}", system.substr(0, 256), name);
      }
    }
  }
}

EndianReader read_leading_blocks(Bytes bytes, TracingMetadata& metadata) {
  EndianReader reader = read_tracing_start(bytes, metadata);
  read_page_headers(reader, metadata);
  for (uint32_t ftrace_events = reader.u32(); ftrace_events > 0; --ftrace_events) {
    reader.skip(reader.u64());
  }
  read_event_formats(reader, metadata);
  return reader;
}

}  // namespace sonde
