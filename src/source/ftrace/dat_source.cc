#include <algorithm>
#include <deque>
#include <queue>

#include "base/blob.h"
#include "base/error.h"
#include "source/ftrace/cpu_stream.h"
#include "source/ftrace/trace_info.h"
#include "source/ftrace/trace_source.h"
#include "source/tracepoint/tracepoint_decoder.h"

namespace sonde {
namespace {

class DatReader {
 public:
  DatReader(Bytes file, EventSink& sink, Diagnostics& diagnostics)
      : file_(file),
        layout_(read_dat_layout(file)),
        decoder_(layout_.metadata),
        sink_(sink),
        diagnostics_(diagnostics) {}

  void read(const std::optional<std::string>& instance) {
    const DatLayout::Buffer& buffer = choose_buffer(instance);
    if (buffer.page_bytes < kSmallestPageBytes) {
      fail("it gives {} bytes as the size of a page", buffer.page_bytes);
    }
    note_odd_clock(buffer.clock);
    SourceInfo info = describe_trace();
    info.arch_name = layout_.arch_name;
    if (!layout_.metadata.kernel_release.empty()) {
      info.system = "Linux " + layout_.metadata.kernel_release;
    }
    sink_.begin(info);

    std::deque<CpuStream> streams;
    for (const DatLayout::CpuData& data : buffer.cpus) {
      streams.emplace_back(file_, layout_, buffer, data);
    }
    merge(streams);
    for (const CpuStream& stream : streams) {
      if (stream.problem().empty()) continue;
      diagnostics_.note(fmt::format("Warning: part of the data of CPU {} could not be read: {}.",
                                    stream.cpu(), stream.problem()));
    }
    if (!layout_.problem.empty()) {
      diagnostics_.note(
          fmt::format("Warning: the trace is truncated or damaged: {}.", layout_.problem),
          BlindSpot::kUnfinished);
    }
    if (buffer.is_guessed) {
      diagnostics_.note(
          "Warning: the table of CPUs is lost, so they are numbered in the order of their data.");
    }
  }

 private:
  bool has_switches(const DatLayout::Buffer& buffer) const {
    return buffer.page_bytes >= kSmallestPageBytes &&
           std::ranges::any_of(buffer.cpus, [&](const DatLayout::CpuData& data) {
             for (CpuStream stream(file_, layout_, buffer, data); stream.advance();) {
               if (decoder_.tracepoint_of(stream.record()) == Tracepoint::kSwitch) return true;
             }
             return false;
           });
  }

  const DatLayout::Buffer& choose_buffer(const std::optional<std::string>& instance) {
    const DatLayout::Buffer* chosen = nullptr;
    std::vector<std::string> others;
    for (const DatLayout::Buffer& buffer : layout_.buffers) {
      const bool is_useful = has_switches(buffer);
      if (!chosen && (instance ? buffer.name == *instance : is_useful)) {
        chosen = &buffer;
      } else if (is_useful) {
        others.push_back(buffer.name);
      }
    }
    if (!chosen && instance) fail("{}", missing_buffer(*instance, others));
    if (!instance) note_other_buffers(others, diagnostics_);
    return chosen ? *chosen : layout_.buffers.front();
  }

  void note_odd_clock(const std::string& clock) {
    const bool counts_cycles = clock == "x86-tsc" || clock == "ppc-tb";
    if (clock == "counter" || clock == "uptime" ||
        (counts_cycles && layout_.clock_multiplier == 1)) {
      diagnostics_.note(
          fmt::format("Warning: the clock \"{}\" does not count nanoseconds, so all "
                      "times here are in its ticks.",
                      clock));
    }
  }

  int64_t time_ns(const CpuStream& stream) const {
    __extension__ using Wide = unsigned __int128;
    const auto scaled = static_cast<uint64_t>(Wide{stream.raw_time()} * layout_.clock_multiplier >>
                                              layout_.clock_shift);
    return static_cast<int64_t>((scaled + layout_.clock_offset_ns) & (UINT64_MAX >> 2));
  }

  void merge(std::deque<CpuStream>& streams) {
    using Entry = std::pair<int64_t, size_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> next;
    // A loss is announced where it begins, before the other CPUs' events of that time.
    const auto advance = [&](size_t index) {
      CpuStream& stream = streams[index];
      if (stream.advance()) next.emplace(time_ns(stream), index);
      if (const std::optional<uint64_t> lost = stream.lost_before()) {
        sink_.on_event({.time_ns = now_ns_, .cpu = stream.cpu(), .body = LossEvent{*lost}});
      }
    };
    for (size_t index = 0; index < streams.size(); ++index) advance(index);
    while (!next.empty()) {
      const auto [record_ns, index] = next.top();
      next.pop();
      now_ns_ = std::max({now_ns_, record_ns, int64_t{1}});
      deliver(streams[index]);
      advance(index);
    }
  }

  void deliver(const CpuStream& stream) {
    Event context{.time_ns = now_ns_, .tid = decoder_.tid_of(stream.record()), .cpu = stream.cpu()};
    if (context.tid < 0) return;
    const auto name = layout_.names.find(context.tid);
    context.body = ActivityEvent{name == layout_.names.end() ? std::string_view() : name->second};
    sink_.on_event(context);
    if (decoder_.decode(stream.record(), context)) sink_.on_event(context);
  }

  Bytes file_;
  DatLayout layout_;
  TracepointDecoder decoder_;
  EventSink& sink_;
  Diagnostics& diagnostics_;
  int64_t now_ns_ = 0;
};

}  // namespace

bool looks_like_trace_dat(InputFile& input) {
  return input.peek(kTracingMagic.size()) == kTracingMagic;
}

void read_trace_dat(InputFile& input, const std::optional<std::string>& instance, EventSink& sink,
                    Diagnostics& diagnostics) {
  try {
    const Blob file = Blob::from_file(input.to_seekable().get());
    DatReader(file.bytes(), sink, diagnostics).read(instance);
  } catch (const Error& error) {
    fail("cannot read {}: {}", input.name(), error.what());
  }
}

}  // namespace sonde
