#include "import/heaptrack_reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/line_reader.h"
#include "base/text.h"
#include "import/code_builder.h"
#include "ingest/heap_ledger.h"

// Each line is a letter and numbers in hex. Strings, instructions and stacks are numbered from 1 in
// the order of their lines, and kinds of block from 0.

namespace sonde {
namespace {

constexpr uint64_t kNewestHeaptrackFormat = 3;

// 0 if there is none left.
uint64_t take_hex(std::string_view& text) {
  uint64_t value = 0;
  size_t at = text.starts_with(' ') ? 1 : 0;
  for (; at < text.size() && text[at] != ' '; ++at) {
    const auto digit = static_cast<unsigned>(text[at] - '0');
    const auto letter = static_cast<unsigned>(text[at] - 'a');
    if (digit > 9 && letter > 5) fail("it has \"{}\" for a number", printable(text.substr(0, 40)));
    value = value << 4 | (digit <= 9 ? digit : letter + 10);
  }
  text.remove_prefix(at);
  return value;
}

template <class Row>
Row& numbered_row(std::vector<Row>& rows, uint64_t number, const char* noun) {
  if (number >= rows.size()) fail("it refers to {} {}, which is not there yet", noun, number);
  return rows[number];
}

class HeaptrackReader {
 public:
  Profile read(InputFile& input) {
    input.allow_high_ratio();
    LineReader lines(input);
    while (const std::optional<std::string_view> line = lines.next()) {
      if (lines.is_unfinished() && !line->starts_with('#')) break;
      try {
        if (line->size() > 1 || *line == "A") read_line(line->front(), line->substr(1));
      } catch (const Error& error) {
        fail("line {}: {}", lines.number(), error.what());
      }
    }
    finish();
    return std::move(profile_);
  }

 private:
  struct BlockKind {
    int64_t bytes = 0;
    HeapLedger::Account* account = nullptr;
    int64_t live_count = 0;
  };
  struct Instruction {
    std::vector<FrameId> frames;  // outermost first
    bool is_new_operator = false;
  };
  struct Trace {
    StackId stack;
    StackId site;  // without `operator new`
  };

  void read_line(char letter, std::string_view rest) {
    switch (letter) {
      case '+': return allocate(numbered_row(kinds_, take_hex(rest), "allocation"));
      case '-': return release(numbered_row(kinds_, take_hex(rest), "allocation"));
      case 'a': return add_kind(rest);
      case 't': return add_trace(rest);
      case 'i': return add_instruction(rest);
      case 's':
        if (format_ >= 3) take_hex(rest);  // its length
        return void(strings_.emplace_back(trim(rest)));
      case 'c': return advance_to(take_hex(rest));
      case 'R': peak_pages_ = std::max(peak_pages_, take_hex(rest)); return;
      case 'I': page_bytes_ = take_hex(rest); return;
      case 'X': program_ = set_command(profile_, trim(rest)); return;
      case 'A': is_attached_ = true; return;
      case '#': is_whole_ |= rest.starts_with(" strings:"); return;
      case 'v': return read_version(rest);
      case 'x':
      case 'm':
        fail("it is a raw file; name its addresses first, with `heaptrack --interpret FILE`");
      default: return;
    }
  }

  void read_version(std::string_view rest) {
    take_hex(rest);  // heaptrack's own
    format_ = take_hex(rest);
    if (format_ < 1 || format_ > kNewestHeaptrackFormat) {
      fail("it has heaptrack's format {}, and sonde reads 1 to {}", format_,
           kNewestHeaptrackFormat);
    }
  }

  // An address, a module, and then a function, a file and a line for each frame, innermost first.
  void add_instruction(std::string_view rest) {
    const auto take_string = [&] {
      return std::string_view(numbered_row(strings_, take_hex(rest), "string"));
    };
    const uint64_t address = take_hex(rest);
    const ModuleId module = code_.module(take_string());
    std::vector<NamedFrame> named;
    do {
      NamedFrame& frame = named.emplace_back(NamedFrame{.module = module, .address = address});
      frame.function = take_string();
      frame.file = take_string();
      frame.line = static_cast<uint32_t>(take_hex(rest));
    } while (!trim(rest).empty() && named.size() < UINT8_MAX);
    Instruction instruction{.is_new_operator = named[0].function.starts_with("operator new")};
    for (; !named.empty(); named.pop_back()) {
      named.back().inline_depth = instruction.frames.size();
      instruction.frames.push_back(code_.frame(named.back()));
    }
    instructions_.push_back(std::move(instruction));
  }

  void add_trace(std::string_view rest) {
    const Instruction& instruction = numbered_row(instructions_, take_hex(rest), "instruction");
    const Trace caller = numbered_row(traces_, take_hex(rest), "stack");
    const StackId stack = code_.calls(caller.stack, instruction.frames);
    traces_.push_back({stack, instruction.is_new_operator ? caller.site : stack});
  }

  void add_kind(std::string_view rest) {
    constexpr uint64_t kLargestBlockBytes = uint64_t{1} << 48;
    const uint64_t bytes = take_hex(rest);
    if (bytes > kLargestBlockBytes) fail("a block is larger than the limit of 256 TiB");
    const StackId site = numbered_row(traces_, take_hex(rest), "stack").site;
    kinds_.push_back(
        {static_cast<int64_t>(bytes), &ledger_.account_of(ThreadId(0), site, now_ns_)});
  }

  void allocate(BlockKind& kind) {
    constexpr int64_t kMostLiveBytes = int64_t{1} << 56;
    ++kind.live_count;
    kind.account->site.total += {kind.bytes, 1};
    ledger_.change(*kind.account, kind.bytes, 1, now_ns_);
    if (ledger_.live_bytes() > kMostLiveBytes) fail("the heap is larger than the limit of 64 PiB");
    highest_bytes_ = std::max(highest_bytes_, ledger_.live_bytes());
    last_allocated_ = &kind - kinds_.data();
  }

  void release(BlockKind& kind) {
    if (kind.live_count == 0) return;
    --kind.live_count;
    if (std::exchange(last_allocated_, -1) == &kind - kinds_.data()) {
      ++kind.account->site.temporary_blocks;
    }
    ledger_.change(*kind.account, -kind.bytes, -1, now_ns_);
  }

  // The curve has the highest level between two stamps, and keeps those at which it changed.
  void advance_to(uint64_t time_ms) {
    now_ns_ = std::max<int64_t>(now_ns_, std::min<uint64_t>(time_ms, UINT32_MAX) * kNsPerMs);
    ledger_.end_step_if_over(now_ns_);
    const int64_t bytes = std::exchange(highest_bytes_, ledger_.live_bytes());
    if (curve_.empty() || curve_.back().heap_bytes != bytes) curve_.push_back({now_ns_, bytes});
  }

  void finish() {
    if (!is_whole_) {
      profile_.diagnostics.note(
          "Warning: the file is cut short. Blocks that were freed after that count as live at "
          "exit.",
          BlindSpot::kUnfinished);
    }
    Thread& thread = profile_.threads[add_only_thread(profile_, program_)];
    ledger_.for_each_account([&](const HeapLedger::Account& account) {
      HeapSite& site = thread.heap_sites.emplace_back(account.site);
      site.at_exit = account.live;
      site.changes = ledger_.changes_until(account, now_ns_);
    });
    Process& process = profile_.processes[thread.process];
    process.heap = std::move(curve_);
    process.heap_peak_time = ledger_.peak_time_ns();
    if (const uint64_t bytes = peak_pages_ * page_bytes_) {
      process.peak_resident_bytes = static_cast<int64_t>(bytes);
    }
    profile_.recording.duration_ns = now_ns_;
    profile_.heap = {.is_from_agent = false,
                     .end_time = now_ns_,
                     .has_changes = true,
                     .is_attached = is_attached_,
                     .tool = "heaptrack",
                     .has_temporaries = true};
    profile_.heap->set_lacking(HeapPart::kLifetimes);
    // heaptrack's clock moves in steps of 10 ms, so an early time says nothing.
    profile_.heap->set_lacking(HeapPart::kPeakTime, process.heap_peak_time < 10 * kNsPerMs);
  }

  Profile profile_ = make_imported_profile();
  CodeBuilder code_{profile_};
  HeapLedger ledger_;
  std::string program_ = "program";
  std::vector<std::string> strings_{1};
  std::vector<Instruction> instructions_{1};
  std::vector<Trace> traces_{1};
  std::vector<BlockKind> kinds_;
  std::vector<HeapPoint> curve_;
  ptrdiff_t last_allocated_ = -1;
  uint64_t format_ = 0;
  uint64_t page_bytes_ = 0;
  uint64_t peak_pages_ = 0;
  int64_t highest_bytes_ = 0;
  int64_t now_ns_ = 0;
  bool is_attached_ = false;
  bool is_whole_ = false;
};

}  // namespace

bool looks_like_heaptrack(InputFile& input) {
  std::string_view text = input.peek(256);
  std::string_view first = take_until(text, '\n');
  return first.starts_with("v ") && is_all_of(first.substr(2), "0123456789abcdef \r") &&
         text.size() > 1 && (text[1] == ' ' || text[0] == 'A') &&
         contains("XxIAsmS", text.substr(0, 1));
}

Profile read_heaptrack(InputFile& input) { return HeaptrackReader().read(input); }

}  // namespace sonde
