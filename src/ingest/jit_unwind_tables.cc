#include "ingest/jit_unwind_tables.h"

#include "base/clock.h"

namespace sonde {

// The offsets in it are for the place that `perf inject` gives it: after the code, aligned to 8.
JitUnwindTables::Unwindable::Unwindable(Range<RuntimeAddress> range, std::string eh_frame)
    : eh_frame_(std::move(eh_frame)),
      table_({as_bytes(eh_frame_), {range.begin.value + (range.size() + 7) / 8 * 8}}) {
  mapping_.range = range;
  mapping_.elf_start = {range.begin.value};
  mapping_.cfi = this;
  mapping_.is_bound = true;
}

std::optional<BinaryCfi::Match> JitUnwindTables::Unwindable::find(ElfAddress address) {
  const std::optional<Fde> fde = table_.find(address);
  return fde ? std::optional(Match{&table_.section(), *fde}) : std::nullopt;
}

JitUnwindTables::JitUnwindTables(bool is_imported, std::shared_ptr<const JitUnwindTables> inherited)
    : is_imported_(is_imported),
      inherited_(std::move(inherited)),
      code_(inherited_ ? inherited_->code_ : CodeByStart()) {}

void JitUnwindTables::advance_to(int64_t clock_ns) {
  if (clock_ns > read_until_clock_ns_) {
    read_until_clock_ns_ = is_imported_ ? INT64_MAX : monotonic_now_ns();
    for (File& file : files_) {
      while (read_more(file)) {
      }
    }
  }
  // The time matters only where an address is used again, and an import may have another clock.
  for (; !pending_.empty(); pending_.pop_front()) {
    Load& next = pending_.front();
    const auto [first, end] = code_in(next.range);
    if (next.clock_ns > clock_ns && first != end) break;
    apply(std::move(next));
  }
}

const Mapping* JitUnwindTables::find(RuntimeAddress address) const {
  const auto after = code_.upper_bound(address);
  if (after == code_.begin()) return nullptr;
  const Code& code = std::prev(after)->second;
  return code.unwindable && address < code.end ? &code.unwindable->mapping() : nullptr;
}

// Returns whether it got further. Damage is counted later, when the file is read for names.
bool JitUnwindTables::read_more(File& file) {
  constexpr size_t kChunkBytes = 64 * kKiB;
  const std::string chunk = read_at(file.fd.get(), file.offset, kChunkBytes);
  QuietByteReader reader(as_bytes(chunk));
  if (file.offset == 0) {
    if (reader.u32() != jitdump::kMagic) return false;
    reader.u32();  // the version
    file.offset = reader.u32();
    return file.offset != 0;
  }
  const uint64_t start = file.offset;
  while (!reader.at_end()) {
    const auto header = reader.read<jitdump::RecordHeader>();
    if (!reader.ok() || header.size_bytes < sizeof header) break;
    // Of a larger record only the start is needed: the rest is machine code or lines.
    const Bytes body =
        reader.take(std::min<size_t>(header.size_bytes, kChunkBytes) - sizeof header);
    if (!reader.ok()) break;
    read_record(header, QuietByteReader(body), file);
    file.offset += header.size_bytes;
  }
  return file.offset != start;
}

void JitUnwindTables::read_record(const jitdump::RecordHeader& header, QuietByteReader body,
                                  File& file) {
  if (header.type == jitdump::kUnwindingInfo) {
    const uint64_t size_bytes = body.u64();
    const uint64_t table_bytes = body.u64();  // of .eh_frame_hdr, which comes last
    body.u64();                               // how much of it is mapped
    file.eh_frame = as_text(body.take(size_bytes - table_bytes));
  } else if (header.type == jitdump::kCodeLoad || header.type == jitdump::kCodeMove) {
    Load load{header.clock_ns};
    body.skip(16);  // the pid, the tid and a second copy of the address
    if (header.type == jitdump::kCodeMove) {
      load.moved_from = {body.u64()};
    } else {
      load.eh_frame = std::exchange(file.eh_frame, {});
    }
    load.range.begin = {body.u64()};
    load.range.end = load.range.begin + body.u64();
    if (body.ok() && load.range.begin < load.range.end) pending_.push_back(std::move(load));
  }
}

auto JitUnwindTables::code_in(Range<RuntimeAddress> range)
    -> std::pair<CodeByStart::iterator, CodeByStart::iterator> {
  auto first = code_.lower_bound(range.begin);
  if (first != code_.begin() && range.begin < std::prev(first)->second.end) --first;
  return {first, code_.lower_bound(range.end)};
}

void JitUnwindTables::apply(Load load) {
  const auto original = load.moved_from ? code_.find(*load.moved_from) : code_.end();
  if (original != code_.end() && original->second.unwindable) {
    load.eh_frame = original->second.unwindable->eh_frame();
  }
  const auto [first, end] = code_in(load.range);
  code_.erase(first, end);
  Code& code = code_[load.range.begin] = {load.range.end};
  if (!load.eh_frame.empty()) {
    code.unwindable = &unwindables_.emplace_back(load.range, std::move(load.eh_frame));
  }
}

}  // namespace sonde
