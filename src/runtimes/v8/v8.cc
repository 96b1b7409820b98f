#include "runtimes/v8/v8.h"

#include <fmt/format.h>

#include "runtimes/v8/frame_walker.h"

namespace sonde::v8 {
namespace {

int constant_in(const LoadedBinary& binary, std::string_view symbol) {
  return QuietByteReader(binary.bytes_from(binary.address_of(symbol))).i32();
}

// One that says nothing but its version, if that is not known.
Layout find_layout(const LoadedBinary& binary) {
  const Layout version{constant_in(binary, "_ZN2v88internal7Version6major_E"),
                       constant_in(binary, "_ZN2v88internal7Version6minor_E")};
  const auto found = std::ranges::find_if(kLayouts, [&](const Layout& layout) {
    return layout.major == version.major && layout.minor == version.minor;
  });
  const bool has_whole_pointers = constant_in(binary, "v8dbg_TaggedSize") == 8;
  return found != kLayouts.end() && has_whole_pointers ? *found : version;
}

class V8 final : public JitRuntime {
 public:
  V8(int32_t pid, const LoadedBinary& binary)
      : JitRuntime(Language::kJavaScript),
        layout_(find_layout(binary)),
        memory_(pid),
        heap_(read_type_numbers(binary), memory_),
        functions_(layout_, heap_, frames_, clock_),
        code_(layout_, heap_, functions_, clock_),
        walker_(code_, functions_, frames_) {}

  State start() override {
    return layout_.node_version != 0 ? State::kReadable : State::kUnreadable;
  }

  std::string caveat() const override {
    if (layout_.node_version != 0) return "";
    return fmt::format(
        "Node.js with V8 {}.{} has native frames only: sonde reads the even versions from {} to "
        "{}.",
        layout_.major, layout_.minor, kLayouts.front().node_version, kLayouts.back().node_version);
  }

  std::optional<Step> step(Cursor& cursor, const StackMemory& stack, const CodeMap& map,
                           RuntimeAddress& frame_address) override {
    return walker_.step(cursor, stack, map, frame_address);
  }

 private:
  const Layout layout_;
  const LiveMemory memory_;
  const Heap heap_;
  Functions functions_;
  CodeSpace code_;
  FrameWalker walker_;
};

}  // namespace

std::unique_ptr<JitRuntime> open_runtime(int32_t pid, const LoadedBinary& binary) {
  if (binary.address_of("v8dbg_off_fp_function") == 0) return nullptr;
  return std::make_unique<V8>(pid, binary);
}

}  // namespace sonde::v8
