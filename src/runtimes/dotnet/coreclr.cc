#include "runtimes/dotnet/coreclr.h"

#include <fmt/format.h>

#include "base/text.h"
#include "runtimes/dotnet/methods.h"
#include "runtimes/dotnet/x86_64_frames.h"
#include "unwind/x86_64.h"

namespace sonde::dotnet {
namespace {

constexpr int kOldestVersion = 8;
constexpr int kNewestVersion = 10;

int major_version_of(const LoadedBinary& libcoreclr) {
  constexpr std::string_view kMark = "@(#)Version ";
  std::string_view text = as_text(libcoreclr.bytes());
  const size_t mark = text.rfind(kMark);
  if (mark == std::string_view::npos) return 0;
  text.remove_prefix(mark + kMark.size());
  return parse_integer<int>(take_until(text, '.')).value_or(0);
}

class Coreclr final : public JitRuntime {
 public:
  Coreclr(int32_t pid, int version)
      : JitRuntime(Language::kDotNet),
        version_(version),
        memory_(pid),
        methods_(pid, version, memory_, frames_, clock_),
        stub_label_(frames_.label("[stub]")) {}

  State start() override { return is_known() ? State::kReadable : State::kUnreadable; }

  std::string caveat() const override {
    if (is_known()) return "";
    return fmt::format(".NET {} has native frames only: sonde reads those of {} to {}.", version_,
                       kOldestVersion, kNewestVersion);
  }

  std::optional<Step> step(Cursor& cursor, const StackMemory& stack, const CodeMap& map,
                           RuntimeAddress& frame_address) override {
    const auto is_managed = [](const CodeRegion* region) { return region && !region->cfi; };
    if (!is_managed(cursor.region)) return std::nullopt;
    if (const MethodCode* method = methods_.find(cursor.instruction().value)) {
      frame_address = method->frame;
      const size_t offset = cursor.pc.value - method->range.begin;
      return leave_frame(frame_shape_at(method->instructions, offset), cursor, stack);
    }
    // A stub makes no frame, if a method has just called it.
    frame_address = stub_label_;
    const uint64_t top = stack.read(cursor.registers.get(kRsp)).value_or(0);
    const bool was_called =
        cursor.pc_is_exact && is_managed(map.find({top})) && methods_.find(top - 1);
    return was_called ? leave_frame({}, cursor, stack) : Step::kFailed;
  }

 private:
  bool is_known() const { return version_ >= kOldestVersion && version_ <= kNewestVersion; }

  const int version_;
  const LiveMemory memory_;
  Methods methods_;
  const RuntimeAddress stub_label_;
};

}  // namespace

std::unique_ptr<JitRuntime> open_runtime(int32_t pid, const LoadedBinary& libcoreclr) {
  return std::make_unique<Coreclr>(pid, major_version_of(libcoreclr));
}

}  // namespace sonde::dotnet
