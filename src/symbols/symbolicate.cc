#include "symbols/symbolicate.h"

#include <algorithm>

#include "base/parallel.h"
#include "model/stack_index.h"
#include "symbols/demangle.h"
#include "symbols/jit_namer.h"
#include "symbols/module_symbols.h"

namespace sonde {
namespace {

struct ModuleJob {
  ModuleId module;
  SharedObject binary;
  std::vector<FrameId> frames;
  ModuleSymbols symbols;
  std::vector<CodeInfo> answers;  // one for each frame
};

std::vector<ModuleJob> plan_jobs(const Profile& profile, CodeFiles& files) {
  std::vector<bool> is_used(profile.frames.size());
  const std::vector<bool> used_stacks = find_used_stacks(profile);
  for (const StackId stack : profile.stacks.ids()) {
    if (used_stacks[stack.index()]) is_used[profile.stacks[stack].frame.index()] = true;
  }
  std::vector<ModuleJob> jobs;
  files.binaries.resize(profile.modules.size());
  for (const ModuleId id : profile.modules.ids()) jobs.push_back({id, files.binaries[id.index()]});
  for (const FrameId id : profile.frames.ids()) {
    const Frame& frame = profile.frames[id];
    if (is_used[id.index()] && !frame.function && frame.module && frame.address) {
      jobs[frame.module.index()].frames.push_back(id);
    }
  }
  std::erase_if(jobs, [](const ModuleJob& job) { return job.frames.empty(); });
  // The slowest first, so that the threads finish together. The kernel is slow whatever is asked.
  std::ranges::stable_sort(jobs, std::greater(), [&](const ModuleJob& job) {
    return profile.modules[job.module].kind == ModuleKind::kKernel ? SIZE_MAX : job.frames.size();
  });
  return jobs;
}

void look_up(ModuleJob& job, const Profile& profile, const FileFinder& finder,
             SymbolPreloader* preloader, SymbolCache* cache) {
  const auto address_of = [&](FrameId frame) { return *profile.frames[frame].address; };
  std::ranges::sort(job.frames, {}, address_of);
  auto preloaded = preloader ? preloader->take(job.module, job.binary) : std::nullopt;
  if (cache) preloaded = cache->take(profile.modules[job.module], job.binary);
  job.symbols = preloaded ? std::move(*preloaded)
                          : open_module_symbols(profile.modules[job.module], job.binary, finder);
  std::vector<ModuleOffset> addresses;
  for (const FrameId frame : job.frames) addresses.push_back(address_of(frame));
  if (job.symbols.source) {
    job.answers = job.symbols.source->describe_all(addresses);
  } else {
    for (const ModuleOffset address : addresses) job.answers.push_back({.function_start = address});
  }
}

// For each old frame, the frames that take its place, outermost first. Empty if it stays.
using Replacements = Table<FrameId, std::vector<Frame>>;

void apply_answers(ModuleJob& job, const Table<SymbolId, Symbol>& recorded_symbols,
                   Profile& profile, FrameBuilder& builder, Replacements& replacements) {
  bool has_unnamed = false;
  for (size_t i = 0; i < job.frames.size(); ++i) {
    const Frame& frame = profile.frames[job.frames[i]];
    CodeInfo& info = job.answers[i];
    std::string recorded_name;
    if (frame.symbol && !info.is_named()) {
      const Symbol& symbol = recorded_symbols[frame.symbol];
      recorded_name = demangle(profile.strings[symbol.name]);
      info = {symbol.start, symbol.size_bytes, {{.function = recorded_name}}};
    }
    has_unnamed |= !info.is_named();
    replacements[job.frames[i]] = builder.frames_for(frame, info);
  }
  const ModuleSymbols& symbols = job.symbols;
  profile.modules[job.module].problem = symbols.source ? symbols.source->problem()
                                        : has_unnamed  ? symbols.problem
                                                       : "";
  profile.diagnostics.add(symbols.diagnostics);
}

void replace_frames(Profile& profile, Replacements& replacements, FrameBuilder& builder) {
  const Table<FrameId, Frame> old_frames = std::exchange(profile.frames, {});
  Table<FrameId, std::vector<FrameId>> new_ids(old_frames.size());
  rewrite_stacks(profile, [&](StackIndex& index, StackId caller, FrameId old_id) {
    std::vector<FrameId>& ids = new_ids[old_id];
    if (ids.empty()) {
      std::vector<Frame>& frames = replacements[old_id];
      const Frame& old = old_frames[old_id];
      if (frames.empty()) {
        frames = {old.function ? old : builder.frame_in_group(old, kUnknownCodeName)};
      }
      for (const Frame& frame : frames) ids.push_back(profile.frames.add(frame));
    }
    return index.intern(caller, ids);
  });
}

// A module whose file was missing has offsets in place of addresses. They are of use only if the
// linker made the two equal.
bool has_usable_addresses(const Module& module, const FileFinder& finder) {
  if (module.problem.empty()) return true;
  const SharedObject binary = find_module_binary(module, finder);
  return binary && std::ranges::all_of(binary->code_segments(), [&](const CodeSegment& segment) {
           return segment.file_size == 0 ||
                  segment.address - binary->base_address() == segment.offset.value;
         });
}

}  // namespace

void symbolicate(Profile& profile, CodeFiles files, const FileFinder& finder, bool add_jit_markers,
                 SymbolPreloader* preloader, SymbolCache* cache) {
  const Table<SymbolId, Symbol> recorded_symbols = profile.symbols;
  FrameBuilder builder(profile);
  name_generated_code(profile, files.generated, builder, add_jit_markers);

  std::vector<ModuleJob> jobs = plan_jobs(profile, files);
  run_in_parallel(jobs.size(),
                  [&](size_t index) { look_up(jobs[index], profile, finder, preloader, cache); });
  Replacements replacements(profile.frames.size());
  for (ModuleJob& job : jobs) apply_answers(job, recorded_symbols, profile, builder, replacements);
  replace_frames(profile, replacements, builder);
  if (!cache) return;
  for (ModuleJob& job : jobs) cache->put_back(profile.modules[job.module], std::move(job.symbols));
  cache->age();
}

void reopen_poorly_named_frames(Profile& profile, const FileFinder& finder) {
  std::vector<bool> is_final(profile.modules.size());
  for (const Frame& frame : profile.frames) {
    if (frame.module && (frame.line != 0 || frame.inline_depth != 0)) {
      is_final[frame.module.index()] = true;
    }
  }
  for (const ModuleId id : profile.modules.ids()) {
    const Module& module = profile.modules[id];
    is_final[id.index()] = is_final[id.index()] || module.kind != ModuleKind::kUser ||
                           !has_usable_addresses(module, finder);
  }
  for (Frame& frame : profile.frames) {
    if (!frame.function || !frame.module || !frame.address || is_final[frame.module.index()]) {
      continue;
    }
    if (!profile.functions[frame.function].is_named) frame.symbol = {};
    frame.function = {};
  }
}

}  // namespace sonde
