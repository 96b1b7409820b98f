#include "ingest/module_tracker.h"

#include <algorithm>

#include "base/special_paths.h"
#include "base/text.h"
#include "object/debug_id.h"
#include "object/running_kernel.h"
#include "os/procfs.h"
#include "runtimes/dotnet/pe_file.h"

namespace sonde {

// A file, and what is added to its addresses in one process.
struct PlacedFile {
  MappedFile* file = nullptr;
  uint64_t bias = 0;
};

// To spare the TLB, a large program may copy its code to anonymous huge pages, and put those at the
// same address. The kernel then no longer says which file the code is from.
struct MovedCode {
  Range<RuntimeAddress> range;
  MappedFile* file = nullptr;
  FileOffset file_offset;
};

namespace {

bool is_anonymous_memory(std::string_view path) {
  constexpr std::array kPrefixes = {"//anon", "[anon",  "/anon_hugepage", "/dev/zero",
                                    "[heap]", "[stack", "/SYSV"};
  return path.empty() || std::ranges::any_of(kPrefixes, [&](const char* prefix) {
           return path.starts_with(prefix);
         });
}

constexpr uint64_t kHugeCodePageBytes = 2 * kMiB;

// Nothing if the memory cannot be read, or has not been filled yet. A debugger or a uprobe changes
// a few places, so most of several decide.
std::optional<bool> memory_holds(int32_t pid, RuntimeAddress start, Bytes code) {
  constexpr size_t kProbeCount = 8;
  int equal_count = 0;
  int different_count = 0;
  for (size_t probe = 0; probe < kProbeCount; ++probe) {
    const size_t at = code.size() / kProbeCount * probe;
    std::array<uint8_t, 128> room{};
    const Bytes seen = read_process_memory(
        pid, start.value + at, std::span(room).first(std::min(room.size(), code.size() - at)));
    if (std::ranges::max(room) == 0) continue;
    const bool is_equal = std::ranges::equal(seen, code.subspan(at, seen.size()));
    ++(is_equal ? equal_count : different_count);
  }
  if (equal_count + different_count == 0) return std::nullopt;
  return equal_count > different_count;
}

// The code that the anonymous memory in `range` holds of `origin`, if it does. `live_pid` is the
// process whose memory may be compared with the file, or 0.
std::optional<MovedCode> find_moved_code(Range<RuntimeAddress> range, const PlacedFile& origin,
                                         int32_t live_pid) {
  const ObjectFile* binary = origin.file ? origin.file->binary().get() : nullptr;
  if (!binary) return std::nullopt;
  for (const CodeSegment& segment : binary->code_segments()) {
    const RuntimeAddress start{origin.bias + segment.address.value};
    const Range<RuntimeAddress> shared{std::max(range.begin, start),
                                       std::min(range.end, start + segment.memory_size)};
    // Only the pages at the two ends may hold something else.
    if (shared.begin >= shared.end || shared.begin - range.begin >= kHugeCodePageBytes ||
        range.end - shared.end >= kHugeCodePageBytes) {
      continue;
    }
    const FileOffset offset = segment.offset + (shared.begin - start);
    const Bytes code = slice_or_empty(binary->bytes(), offset.value, shared.size());
    const std::optional<bool> is_copy =
        live_pid != 0 ? memory_holds(live_pid, shared.begin, code) : std::nullopt;
    // A library may have been unloaded unseen, and its addresses given to generated code.
    if (is_copy.value_or(binary->is_program())) return MovedCode{shared, origin.file, offset};
  }
  return std::nullopt;
}

}  // namespace

MappedFile& ModuleTracker::file_of(const MappingEvent& mapping, int32_t pid) {
  const bool is_live = source_.where == RecordedWhere::kLive;
  MappedFile*& file = latest_files_[{std::string(mapping.path), std::string(mapping.build_id),
                                     mapping.inode, mapping.inode_generation}];
  if (!file || (is_live && (file->inode_has_new_content() || file->content_was_lost()))) {
    file = &mapped_files_.emplace_back(mapping, pid, source_, finder_);
  } else if (is_live) {
    file->seen_again(mapping, pid);
  }
  return *file;
}

bool ModuleTracker::map_user_code(const Event& event, const MappingEvent& mapping,
                                  ProcessState& process) {
  MappedFile* file = is_anonymous_memory(mapping.path) ? nullptr : &file_of(mapping, event.pid);
  // The program may be gone, and its file too, by the time that a sample needs it.
  if (file && source_.where == RecordedWhere::kLive &&
      (event.time_ns != 0 || !opens_files_lazily_)) {
    file->binary();
  }
  // Runtimes generate code in memory files, but whole programs are run from them too.
  if (file && mapping.path.starts_with("/memfd:") && !file->binary() && !file->embedded_symbols()) {
    file = nullptr;
  }
  // .NET's precompiled methods are described as its generated ones are.
  if (file && mapping.path.ends_with(".dll") && source_.where != RecordedWhere::kElsewhere &&
      dotnet::is_precompiled_assembly(std::string(mapping.path))) {
    file = nullptr;
  }
  const std::optional<MovedCode> moved =
      file ? std::nullopt : moved_code_in(mapping.range, process);
  process.code.map(mapping.range, file, mapping.file_offset);
  if (moved) process.code.map(moved->range, moved->file, moved->file_offset);
  return file || moved;
}

std::optional<MovedCode> ModuleTracker::moved_code_in(Range<RuntimeAddress> range,
                                                      const ProcessState& process) {
  if ((range.begin.value | range.end.value) % kHugeCodePageBytes != 0) return std::nullopt;
  const bool is_live = source_.where == RecordedWhere::kLive;
  const int32_t live_pid = is_live ? process.pid : 0;
  if (const Mapping* old = process.code.find_file_before(range.end - 1)) {
    const PlacedFile origin{old->file, old->range.begin.value - old->elf_start.value};
    if (auto moved = find_moved_code(range, origin, live_pid)) return moved;
  }
  if (!is_live) return std::nullopt;
  return find_moved_code(range, file_with_headers_before(range.begin, process.pid), live_pid);
}

// If all of a file's code was moved before we came, only its data shows where it is.
PlacedFile ModuleTracker::file_with_headers_before(RuntimeAddress address, int32_t pid) {
  const std::vector<MemoryMapping> mappings = read_mappings(pid);
  const auto last_file = std::find_if(mappings.rbegin(), mappings.rend(), [&](const auto& mapping) {
    return mapping.range.begin < address && mapping.inode != 0 &&
           !is_anonymous_memory(mapping.path);
  });
  const auto headers = std::find_if(last_file, mappings.rend(), [&](const auto& mapping) {
    return mapping.inode == last_file->inode && mapping.file_offset.value == 0;
  });
  if (headers == mappings.rend()) return {};
  MappedFile& file =
      file_of({.range = headers->range, .path = headers->path, .inode = headers->inode}, pid);
  if (!file.binary()) return {};
  return {&file, headers->range.begin.value - file.binary()->base_address().value};
}

void ModuleTracker::map_kernel_code(MappingEvent mapping) {
  if (kernel_is_running_here_) return;
  std::string build_id;
  if (mapping.path.starts_with(kKernelPath)) {
    // The offset field holds the address of the kernel's first instruction.
    if (mapping.range.contains({mapping.file_offset.value})) {
      mapping.range.begin = {mapping.file_offset.value};
    }
    kernel_is_running_here_ = source_.where == RecordedWhere::kThisMachine &&
                              mapping.range.begin.value == running_kernel_text_address();
    // kallsyms then names its modules too, so they can be one with it.
    if (kernel_is_running_here_) {
      mapping.range.end = {UINT64_MAX};
      build_id = running_kernel_build_id();
      if (!source_.build_ids.contains(kKernelPath)) mapping.build_id = build_id;
    }
  }
  kernel_.map(mapping.range, &file_of(mapping, kUnknownTask), {});
}

FrameId ModuleTracker::user_frame(RuntimeAddress address, const Mapping* mapping,
                                  ProcessState& process) {
  if (const JitRuntime* runtime = process.code.runtime()) {
    if (const std::optional<SourceFrame> source = runtime->frames().find(address)) {
      FrameId& frame = process.frames_by_stand_in[address];
      if (!frame) frame = source_frame(*source);
      return frame;
    }
  }
  if (!mapping || mapping->file) return intern_frame(address, mapping, Category::kUser);
  return generated_frame(address, process);
}

FrameId ModuleTracker::generated_frame(RuntimeAddress address, ProcessState& process) {
  FrameId& frame = process.generated_frames[address];
  if (frame) return frame;
  if (!generated_module_) generated_module_ = add_module_without_file("[jit]");
  frame = profile_.frames.add({.module = generated_module_,
                               .address = ModuleOffset{address.value},
                               .category = Category::kJit});
  return frame;
}

FrameId ModuleTracker::source_frame(const SourceFrame& source) {
  ModuleId& module = language_modules_[static_cast<size_t>(source.language)];
  if (!module) module = add_module_without_file(module_name_of(source.language));
  const StringId name = profile_.strings.intern(repair_utf8(source.function));
  const StringId file =
      source.file.empty() ? StringId() : profile_.strings.intern(repair_utf8(source.file));
  FunctionId& function = source_functions_[{module, name, file}];
  if (!function) function = profile_.functions.add({name, module, file});
  const Category category = source.language == Language::kPython ? Category::kPython
                            : source.is_interpreted              ? Category::kInterpreter
                                                                 : Category::kJit;
  FrameId& frame = source_frames_[{function, source.line, category}];
  if (!frame) {
    // Only labels have no address.
    frame = profile_.frames.add({.module = module,
                                 .address = ModuleOffset{source_frames_.size()},
                                 .function = function,
                                 .file = file,
                                 .line = source.line,
                                 .category = category});
  }
  return frame;
}

ModuleId ModuleTracker::add_module_without_file(std::string_view name) {
  return add_module({.name = std::string(name),
                     .path = std::string(name),
                     .debug_id = debug_id_from_build_id(""),
                     .kind = ModuleKind::kJit},
                    nullptr);
}

FrameId ModuleTracker::kernel_frame(RuntimeAddress address) {
  return intern_frame(address, kernel_.find(address), Category::kKernel);
}

void ModuleTracker::continue_from(ModuleTracker& earlier, const Survivors& survivors) {
  kernel_ = earlier.kernel_;
  kernel_is_running_here_ = earlier.kernel_is_running_here_;
  HashSet<const MappedFile*> used;
  kernel_.add_files_to(used);
  for (const auto& [id, process] : survivors.processes) process->code.add_files_to(used);
  latest_files_ = std::move(earlier.latest_files_);
  std::erase_if(latest_files_, [&](const auto& entry) { return !used.contains(entry.second); });
  mapped_files_.splice(mapped_files_.end(), earlier.mapped_files_);
  mapped_files_.remove_if([&](const MappedFile& file) { return !used.contains(&file); });
  for (MappedFile& file : mapped_files_) {
    if (file.module) files_by_earlier_id_[std::exchange(file.module, {})] = &file;
  }
}

FrameId ModuleTracker::frame_like(const Frame& old, const ModuleTracker& earlier,
                                  ProcessState& process) {
  const RuntimeAddress address{old.address->value};
  if (old.module && old.module == earlier.generated_module_) {
    return generated_frame(address, process);
  }
  if (old.function) {
    const Profile& profile = earlier.profile_;
    const auto& modules = earlier.language_modules_;
    return source_frame(
        {static_cast<Language>(std::ranges::find(modules, old.module) - modules.begin()),
         profile.name_of(old.function), old.file ? profile.strings[old.file] : "", old.line,
         old.category == Category::kInterpreter});
  }
  const auto file = files_by_earlier_id_.find(old.module);
  const ModuleId module =
      file == files_by_earlier_id_.end() ? ModuleId() : module_of(*file->second);
  FrameId& frame = frames_[{module, *old.address}];
  if (!frame) {
    frame =
        profile_.frames.add({.module = module, .address = old.address, .category = old.category});
  }
  return frame;
}

std::vector<SharedObject> ModuleTracker::finish() {
  for (MappedFile& file : mapped_files_) {
    if (!file.module || !file.content_was_lost() ||
        binaries_[file.module.index()] != file.binary()) {
      continue;
    }
    binaries_[file.module.index()].reset();
    profile_.modules[file.module].problem = "the file was overwritten during the recording";
  }
  return std::move(binaries_);
}

ModuleId ModuleTracker::add_module(Module module, SharedObject binary) {
  // One file comes under two identities if /proc and the kernel both report it.
  for (const ModuleId id : profile_.modules.ids()) {
    if (binary && profile_.modules[id] == module && !module.build_id.empty()) return id;
  }
  if (watch_binary_) watch_binary_(ModuleId(profile_.modules.size()), module, binary);
  binaries_.push_back(std::move(binary));
  return profile_.modules.add(std::move(module));
}

ModuleId ModuleTracker::module_of(MappedFile& file) {
  if (!file.module) {
    Module description = file.describe();
    file.module = add_module(std::move(description), file.binary());
  }
  return file.module;
}

FrameId ModuleTracker::intern_frame(RuntimeAddress address, const Mapping* mapping,
                                    Category category) {
  ModuleId module;
  ModuleOffset offset{address.value};
  if (mapping) {
    module = module_of(*mapping->file);
    offset = mapping->to_module(address);
  }
  FrameId& frame = frames_[{module, offset}];
  if (!frame) {
    frame =
        profile_.frames.add({.module = module,
                             .address = offset,
                             .symbol = mapping ? embedded_symbol(address, *mapping) : SymbolId(),
                             .category = category});
  }
  return frame;
}

SymbolId ModuleTracker::embedded_symbol(RuntimeAddress address, const Mapping& mapping) {
  using enum EmbeddedSymbols::Origin;
  const EmbeddedSymbols* table = mapping.file->embedded_symbols();
  if (!table) return {};
  uint64_t position = address.value + table->bias;
  if (table->origin != kAddressZero) position -= mapping.range.begin.value;
  if (table->origin == kFileStart) position += mapping.file_offset.value;

  const auto after =
      std::ranges::upper_bound(table->entries, position, {}, &EmbeddedSymbols::Entry::address);
  if (after == table->entries.begin()) return {};
  const EmbeddedSymbols::Entry& entry = *(after - 1);
  if (position - entry.address >= entry.size_bytes) return {};
  SymbolId& symbol = embedded_symbols_[&entry];
  if (!symbol) {
    symbol = profile_.symbols.add({mapping.file->module,
                                   mapping.to_module(address) - (position - entry.address),
                                   entry.size_bytes, profile_.strings.intern(entry.name)});
  }
  return symbol;
}

}  // namespace sonde
