#include "analysis/runtime_work.h"

#include "analysis/call_sites.h"
#include "analysis/runtime_code.h"

namespace sonde {
namespace {

enum class Chore : uint8_t { kOther, kCollecting, kCompiling };

Chore chore_of_java_thread(std::string_view name) {
  if (starts_with_any(name, {"GC Thread#", "G1 ", "ZWorker", "ZDriver", "ZDirector", "XWorker",
                             "XDriver", "Shenandoah"})) {
    return Chore::kCollecting;
  }
  return starts_with_any(name, {"C1 Compiler", "C2 Compiler", "JVMCI"}) ? Chore::kCompiling
                                                                        : Chore::kOther;
}

// The JVM's thread for safepoints also does other things.
bool is_java_collection(std::string_view name) {
  return starts_with_any(name, {"VM_G1", "VM_GenCollect", "VM_Serial", "VM_Parallel", "VM_GC_",
                                "VM_Shenandoah", "VM_Z", "G1RemSet::", "G1DirtyCardQueueSet::"});
}

Chore chore_of_v8_function(std::string_view name) {
  constexpr std::string_view kNamespace = "v8::internal::";
  if (!name.starts_with(kNamespace)) return Chore::kOther;
  name.remove_prefix(kNamespace.size());
  if (starts_with_any(name, {"Heap::CollectGarbage(", "Heap::PerformGarbageCollection", "Scavenge",
                             "MarkCompactCollector::", "MinorMark", "ConcurrentMarking::",
                             "IncrementalMarking::Step", "Sweeper::", "PageEvacuationJob::",
                             "PointersUpdatingJob::", "ArrayBufferSweeper::Sweeping"})) {
    return Chore::kCollecting;
  }
  return starts_with_any(name, {"Compiler::", "compiler::", "maglev::", "OptimizedCompilationJob::",
                                "OptimizingCompile", "baseline::"})
             ? Chore::kCompiling
             : Chore::kOther;
}

bool is_go_collection(std::string_view name) {
  return starts_with_any(name, {"runtime.gcBgMarkWorker", "runtime.gcAssistAlloc",
                                "runtime.gcDrain", "runtime.gcStart", "runtime.gcMark",
                                "runtime.bgsweep", "runtime.bgscavenge", "runtime.sweepone"});
}

}  // namespace

std::optional<RuntimeWork> find_runtime_work(const Profile& profile, const Selection& selection) {
  if (!has_source_frames(profile)) return std::nullopt;
  const bool has_java = has_frames_of(profile, Language::kJava);
  const bool has_javascript = has_frames_of(profile, Language::kJavaScript);
  Table<FunctionId, Chore> by_function;
  for (const FunctionId id : profile.functions.ids()) {
    const std::string_view name = profile.name_of(id);
    by_function.add(is_go_collection(name) || (has_java && is_java_collection(name))
                        ? Chore::kCollecting
                    : has_javascript ? chore_of_v8_function(name)
                                     : Chore::kOther);
  }
  Table<StackId, Chore> by_stack;
  for (const StackNode& node : profile.stacks) {
    const Frame& frame = profile.frames[node.frame];
    const Chore own = module_name(profile, frame.module) == "libclrjit.so"
                          ? Chore::kCompiling
                          : by_function[frame.function];
    by_stack.add(own != Chore::kOther || !node.caller ? own : by_stack[node.caller]);
  }

  RuntimeWork found{.rest = selection};
  for (Selection::ThreadPart& part : found.rest.threads) {
    const Chore of_thread =
        has_java ? chore_of_java_thread(profile.threads[part.thread].name) : Chore::kOther;
    std::erase_if(part.stacks, [&](const WeightedStack& entry) {
      const Chore chore =
          of_thread == Chore::kOther && entry.stack ? by_stack[entry.stack] : of_thread;
      if (chore == Chore::kCollecting) found.collecting += entry.amount.weight;
      if (chore == Chore::kCompiling) found.compiling += entry.amount.weight;
      return chore != Chore::kOther;
    });
  }
  return found.collecting + found.compiling != 0 ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace sonde
