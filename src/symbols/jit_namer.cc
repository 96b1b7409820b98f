#include "symbols/jit_namer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/blob.h"
#include "base/text.h"
#include "model/stack_index.h"
#include "symbols/demangle.h"
#include "symbols/dotnet_names.h"
#include "symbols/jit_files.h"

namespace sonde {
namespace {

// Below this share of a process's JIT frames, unnamed code is just unreported stubs.
constexpr size_t kUnnamedPercentWorthAdvice = 50;

bool has_module(const Profile& profile, std::string_view name) {
  return std::ranges::count(profile.modules, name, &Module::name) != 0;
}

// For each stack, whether any of its frames matches.
template <class Matches>
std::vector<bool> find_stacks_with(const Profile& profile, Matches matches) {
  std::vector<bool> found;
  for (const StackNode& node : profile.stacks) {
    found.push_back(matches(node.frame) || (node.caller && found[node.caller.index()]));
  }
  return found;
}

struct TierPrefix {
  std::string_view prefix;
  Category category;
  bool is_part_of_name = false;
};

constexpr std::array kTierPrefixes = std::to_array<TierPrefix>({
    // V8
    {"JS:~", Category::kInterpreter},
    {"Script:~", Category::kInterpreter},
    {"Eval:~", Category::kInterpreter},
    {"LazyCompile:~", Category::kInterpreter},
    {"InterpretedFunction:", Category::kInterpreter},
    {"BytecodeHandler:", Category::kInterpreter, true},
    {"JS:o*", Category::kJit},
    {"JS:o+", Category::kJit},
    {"JS:*'", Category::kJit},
    {"JS:+'", Category::kJit},
    {"JS:*", Category::kJit},
    {"JS:+", Category::kJit},
    {"JS:^", Category::kJit},
    {"LazyCompile:*", Category::kJit},
    {"LazyCompile:^", Category::kJit},
    {"JS:wasm-", Category::kWasm, true},
    // SpiderMonkey
    {"Interpreter: ", Category::kInterpreter},
    {"BaselineInterpreter: ", Category::kInterpreter},
    {"Baseline: ", Category::kJit},
    {"Ion: ", Category::kJit},
    {"Wasm: ", Category::kWasm},
    // JavaScriptCore
    {"JSC-Baseline: ", Category::kJit},
    {"JSC-DFG: ", Category::kJit},
    {"JSC-FTL: ", Category::kJit},
    // HotSpot, Wasmtime and CPython
    {"Interpreter", Category::kInterpreter, true},
    {"wasm[", Category::kWasm, true},
    {"py::", Category::kPython, true},
});

struct JitName {
  std::string_view name;
  Category category = Category::kJit;
};

// Runtimes put the tier of the code before its name, as V8 does in "JS:*parse". Without it, a
// function is one entry however often it was compiled.
JitName classify_jit_name(std::string_view name) {
  for (const TierPrefix& tier : kTierPrefixes) {
    if (!name.starts_with(tier.prefix)) continue;
    const std::string_view rest = trim(name.substr(tier.prefix.size()));
    return {tier.is_part_of_name || rest.empty() ? name : rest, tier.category};
  }
  const bool is_v8_wasm = name.ends_with("-liftoff") || name.ends_with("-turbofan");
  return {name, is_v8_wasm ? Category::kWasm : Category::kJit};
}

// A sentence on how to make the runtime of this process name its code.
std::string advice_for_unnamed_code(const Profile& profile, std::string_view process_name) {
  std::string_view remedy = "make its runtime write a jitdump or /tmp/perf-PID.map";
  if (process_name.starts_with("node") || process_name == "MainThread") {
    remedy = "run node with --perf-prof or --perf-basic-prof";
  } else if (process_name.starts_with("deno") || process_name.starts_with("chrom")) {
    remedy = "pass --perf-prof to V8";
  } else if (has_module(profile, "libjvm.so")) {
    remedy =
        "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
        "-XX:+PreserveFramePointer";
  } else if (has_module(profile, "libcoreclr.so")) {
    remedy = "start it with DOTNET_PerfMapEnabled=1";
  }
  return fmt::format("JIT code in {} has no names: {}.", printable(take_word(process_name)),
                     remedy);
}

class JitNamer {
 public:
  JitNamer(Profile& profile, FrameBuilder& builder) : profile_(profile), builder_(builder) {}

  void name_process(const GeneratedCode& code, bool add_markers) {
    std::vector<Blob> contents;
    std::vector<JitFunction> functions;
    for (const UniqueFd& jitdump : code.jitdumps) {
      read_jitdump(contents.emplace_back(Blob::from_file(jitdump.get())).bytes(), functions,
                   profile_.diagnostics);
    }
    const size_t timed_count = functions.size();
    if (code.perf_map) {
      read_perf_map(contents.emplace_back(Blob::from_file(code.perf_map.get())).bytes(), functions,
                    profile_.diagnostics);
    }
    if (add_markers) mark_loads(code, std::span(functions).first(timed_count));

    size_t unnamed_count = 0;
    for (const auto& [frame, holders] : find_holders(code.frames, functions)) {
      name_frame(frame, holders);
      if (holders.empty()) ++unnamed_count;
    }
    if (!code.is_read_from_runtime &&
        unnamed_count * 100 >= code.frames.size() * kUnnamedPercentWorthAdvice) {
      profile_.diagnostics.note(advice_for_unnamed_code(profile_, code.process_name));
    }
  }

  // The stacks that this adds may repeat others. They are merged when the table is rebuilt.
  void give_each_sample_its_version() {
    if (versions_.empty()) return;
    const std::vector<bool> has_versions =
        find_stacks_with(profile_, [&](FrameId frame) { return versions_.contains(frame); });
    StackIndex index(profile_.stacks);
    for (Thread& thread : profile_.threads) {
      for (size_t i = 0; i < thread.samples.size(); ++i) {
        StackId& stack = thread.samples.stack_at(i);
        if (!stack || !has_versions[stack.index()]) continue;
        std::vector<FrameId> frames = frames_outermost_first(profile_, stack);
        for (FrameId& frame : frames) frame = version_at(frame, thread.samples.time_ns_at(i));
        stack = index.intern({}, frames);
      }
    }
  }

 private:
  using Holders = std::vector<const JitFunction*>;

  // For each frame, the functions that have held its address, oldest first.
  std::vector<std::pair<FrameId, Holders>> find_holders(
      const std::vector<FrameId>& frames, const std::vector<JitFunction>& functions) const {
    std::vector<std::pair<FrameId, Holders>> result;
    for (const FrameId frame : frames) result.emplace_back(frame, Holders());
    const auto address_of = [&](const auto& entry) {
      return RuntimeAddress{profile_.frames[entry.first].address->value};
    };
    std::ranges::sort(result, {}, address_of);
    for (const JitFunction& function : functions) {
      auto entry = std::ranges::lower_bound(result, function.range.begin, {}, address_of);
      for (; entry != result.end() && address_of(*entry) < function.range.end; ++entry) {
        Holders& holders = entry->second;
        // A perf map has no times: a jitdump wins, or else the map's last entry.
        if (function.load_clock_ns != 0 || holders.empty()) {
          holders.push_back(&function);
        } else if (holders.back()->load_clock_ns == 0) {
          holders.back() = &function;
        }
      }
    }
    return result;
  }

  void name_frame(FrameId id, const Holders& holders) {
    const Frame bare = profile_.frames[id];
    profile_.frames[id] = holders.empty() ? builder_.frame_in_group(bare, kUnnamedCodeName)
                                          : frame_in(bare, *holders[0]);
    for (size_t i = 1; i < holders.size(); ++i) {
      const int64_t load_ns = holders[i]->load_clock_ns - profile_.recording.start_clock_ns;
      versions_[id][load_ns] = profile_.frames.add(frame_in(bare, *holders[i]));
    }
  }

  // All processes' functions are laid end to end in one module. Those with the same name and size
  // share a place, so the runs of one program add up.
  Frame frame_in(Frame bare, const JitFunction& function) {
    const JitName classified = classify_jit_name(function.name);
    const bool is_mangled = classified.name.starts_with('_');
    const std::string text = is_mangled ? demangle(classified.name) : repair_utf8(classified.name);
    const std::string name = dotnet_method_name(text).value_or(text);
    const auto size_bytes = static_cast<uint32_t>(function.range.size());
    const auto [start, is_new] = starts_.try_emplace({name, size_bytes}, next_start_);
    if (is_new) next_start_ = next_start_ + size_bytes;

    const uint64_t offset = bare.address->value - function.range.begin.value;
    SourcePlace place{.function = name};
    if (function.lines) {
      const auto after =
          std::ranges::upper_bound(*function.lines, offset, {}, &JitFunction::Line::offset);
      const JitFunction::Line& line = after == function.lines->begin() ? *after : *(after - 1);
      place.file = line.file;
      place.line = line.number;
    }
    bare.address = start->second + offset;
    bare.category = classified.category;
    return builder_.frames_for(bare, {start->second, size_bytes, {place}})[0];
  }

  FrameId version_at(FrameId frame, int64_t time_ns) const {
    const auto versions = versions_.find(frame);
    if (versions == versions_.end()) return frame;
    const auto later = versions->second.upper_bound(time_ns);
    return later == versions->second.begin() ? frame : std::prev(later)->second;
  }

  void mark_loads(const GeneratedCode& code, std::span<const JitFunction> functions) {
    const auto main_thread = std::ranges::find_if(profile_.threads, [&](const Thread& thread) {
      // Before an exec, the pid was another program's.
      return thread.tid == code.pid && profile_.processes[thread.process].name == code.process_name;
    });
    if (main_thread == profile_.threads.end()) return;
    for (const JitFunction& function : functions) {
      main_thread->markers.push_back({profile_.strings.intern("JitFunctionAdd"),
                                      profile_.strings.intern(repair_utf8(function.name)),
                                      function.load_clock_ns - profile_.recording.start_clock_ns});
    }
  }

  Profile& profile_;
  FrameBuilder& builder_;
  HashMap<std::pair<std::string, uint32_t>, ModuleOffset> starts_;
  ModuleOffset next_start_;
  HashMap<FrameId, std::map<int64_t, FrameId>> versions_;  // by the time from which each holds
};

bool many_stacks_break_in_generated_code(const Profile& profile) {
  constexpr size_t kPercentWorthAdvice = 10;
  const std::vector<bool> is_cut = find_stacks_with(profile, [&](FrameId frame) {
    const FunctionId function = profile.frames[frame].function;
    return function && profile.name_of(function) == kTruncatedName;
  });
  const std::vector<bool> has_generated_code = find_stacks_with(profile, [&](FrameId frame) {
    const ModuleId module = profile.frames[frame].module;
    return module && profile.modules[module].kind == ModuleKind::kJit;
  });
  size_t generated_count = 0;
  size_t cut_count = 0;
  for (const Thread& thread : profile.threads) {
    for (const Sample& sample : thread.samples) {
      if (!sample.stack || !has_generated_code[sample.stack.index()]) continue;
      ++generated_count;
      if (is_cut[sample.stack.index()]) ++cut_count;
    }
  }
  return cut_count * 100 > generated_count * kPercentWorthAdvice;
}

}  // namespace

void name_generated_code(Profile& profile, const std::vector<GeneratedCode>& generated,
                         FrameBuilder& builder, bool add_markers) {
  JitNamer namer(profile, builder);
  for (const GeneratedCode& code : generated) namer.name_process(code, add_markers);
  namer.give_each_sample_its_version();
  const bool has_advised = std::ranges::any_of(profile.diagnostics.notes(), [](const Note& note) {
    return contains(note.text, "PreserveFramePointer");
  });
  if (!has_advised && has_module(profile, "libjvm.so") &&
      !has_module(profile, module_name_of(Language::kJava)) &&
      many_stacks_break_in_generated_code(profile)) {
    profile.diagnostics.note("Stacks break in Java code: run java with -XX:+PreserveFramePointer.");
  }
}

}  // namespace sonde
