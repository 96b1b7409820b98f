#include "runtimes/dotnet/coreclr.h"

#include <fmt/format.h>

#include "base/text.h"
#include "runtimes/dotnet/methods.h"
#include "runtimes/dotnet/processor.h"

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

Step leave_frame(const MethodFrame& frame, Cursor& cursor, const StackMemory& stack) {
  constexpr uint64_t kLargestReplacedFrameBytes = 16 * kKiB;
  if (frame.link == MethodFrame::Link::kNone) {
    return move_to(caller_by_shape(frame.shape, cursor, stack), cursor);
  }
  const uint64_t fp = fp_of(cursor);
  if (fp < sp_of(cursor)) return Step::kFailed;
  uint64_t record = fp;
  if (frame.link == MethodFrame::Link::kReplacedFrame) {
    do {
      record += 8;
      if (record - fp > kLargestReplacedFrameBytes) return Step::kFailed;
    } while (stack.read(record + 8) && stack.read(record) != stack.read(fp));
  }
  return move_to(caller_in_record(record, stack), cursor);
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
      return leave_frame(kProcessor.frame_at(method->instructions, offset), cursor, stack);
    }
    // A stub makes no frame, if a method has just called it.
    frame_address = stub_label_;
    const Caller caller = caller_by_shape(FrameShape::at_entry(), cursor, stack);
    const uint64_t pc = caller.pc.value_or(0);
    const bool was_called =
        cursor.pc_is_exact && is_managed(map.find({pc})) && methods_.find(pc - 1);
    return was_called ? move_to(caller, cursor) : Step::kFailed;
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
