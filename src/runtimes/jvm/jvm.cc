#include "runtimes/jvm/jvm.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtimes/jvm/frame_walker.h"

namespace sonde::jvm {
namespace {

// What the tables do not describe has changed between releases.
constexpr std::array kKnownVersions = {17, 21, 25};

class Jvm final : public JitRuntime {
 public:
  Jvm(int32_t pid, LoadedBinary libjvm, bool is_launched)
      : JitRuntime(Language::kJava),
        pid_(pid),
        libjvm_(std::move(libjvm)),
        memory_(pid),
        is_launched_(is_launched) {}

  State start() override {
    if (!readers_) {
      if (version_address_ == 0) {
        version_address_ =
            VmStructs(libjvm_, memory_).find("Abstract_VM_Version::_vm_major_version").value_or(0);
      }
      // The tables are complete only by the time that the version is set.
      version_ = memory_.read<int32_t>(version_address_);
      if (version_ == 0) return State::kStarting;
      VmStructs structs(libjvm_, memory_);
      // The JVM of Java 8, which has a single heap for code, called itself 25.
      if (structs.find("CodeCache::_heap")) version_ = 8;
      readers_.emplace(structs, *this);
      if (std::ranges::count(kKnownVersions, version_) == 0 || structs.lacks_something()) {
        readers_.reset();
        return State::kUnreadable;
      }
      records_all_code_ = ask_for_all_debug_info(structs);
    }
    return readers_->code.find_heaps() ? State::kReadable : State::kStarting;
  }

  std::string caveat() const override {
    if (readers_ && records_all_code_) return "";
    if (readers_) {
      return "Java's inlined methods may count for their callers. To tell them apart, start it "
             "with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.";
    }
    return fmt::format("Java {} has native frames only: sonde reads those of HotSpot {}.", version_,
                       fmt::join(kKnownVersions, ", "));
  }

  std::optional<Step> step(Cursor& cursor, const StackMemory& stack, const CodeMap& /*map*/,
                           RuntimeAddress& frame_address) override {
    return readers_ ? readers_->walker.step(cursor, stack, frame_address) : std::nullopt;
  }

 private:
  struct Readers {
    Readers(VmStructs& structs, Jvm& jvm)
        : methods(structs, jvm.version_, jvm.memory_, jvm.frames_, jvm.clock_),
          code(structs, jvm.version_, jvm.memory_, methods, jvm.frames_, jvm.clock_),
          walker(jvm.version_, code, methods, jvm.frames_) {}

    Methods methods;
    CodeCache code;
    FrameWalker walker;
  };

  // Sets -XX:+DebugNonSafepoints in a new JVM, unless the user has chosen, and returns whether it
  // is set. The compiled code stays the same. To pass it in the environment would make the JVM
  // print a line.
  bool ask_for_all_debug_info(VmStructs& structs) const {
    constexpr uint32_t kOriginBits = 15;  // 0 for the default
    const uint64_t size = structs.require("JVMFlag");
    const uint64_t name = structs.require("JVMFlag::_name");
    const uint64_t origin = structs.require("JVMFlag::_flags");
    const uint64_t value = structs.require("JVMFlag::_addr");
    const std::string flags =
        memory_.copy(memory_.read(structs.require("JVMFlag::flags")),
                     size * memory_.read(structs.require("JVMFlag::numFlags")));
    for (uint64_t at = 0; at < flags.size() && !structs.lacks_something(); at += size) {
      if (text_before_nul(libjvm_.bytes_from(field_at(flags, at + name))) != "DebugNonSafepoints") {
        continue;
      }
      if (is_launched_ && (field_at<uint32_t>(flags, at + origin) & kOriginBits) == 0) {
        write_process_byte(pid_, field_at(flags, at + value), 1);
      }
      return memory_.read<uint8_t>(field_at(flags, at + value)) != 0;
    }
    return false;
  }

  const int32_t pid_;
  const LoadedBinary libjvm_;
  const LiveMemory memory_;
  const bool is_launched_;
  uint64_t version_address_ = 0;
  int version_ = 0;
  bool records_all_code_ = false;
  std::optional<Readers> readers_;
};

}  // namespace

std::unique_ptr<JitRuntime> open_runtime(int32_t pid, LoadedBinary libjvm, bool is_launched) {
  if (libjvm.address_of("gHotSpotVMStructs") == 0) return nullptr;
  return std::make_unique<Jvm>(pid, std::move(libjvm), is_launched);
}

}  // namespace sonde::jvm
