#include "targets.h"

#include <algorithm>
#include <fstream>

#include "base/byte_reader.h"
#include "base/temporary_directory.h"
#include "base/text.h"
#include "exercise.h"
#include "model/stack_index.h"
#include "object/process_files.h"
#include "passes/profile_repair.h"
#include "passes/track_shaping.h"
#include "serve/routes.h"
#include "session/pipeline.h"
#include "session/profile_input.h"
#include "source/ftrace/trace_info.h"
#include "source/tracepoint/tracepoint_decoder.h"
#include "symbols/breakpad_source.h"
#include "symbols/jit_files.h"
#include "symbols/symbolicate.h"
#include "unwind/unwinder.h"

namespace sonde {
namespace {

// Returns its path. Nothing is written anywhere else.
std::string save_temporary(const std::string& name, std::string_view content) {
  static const TemporaryDirectory kDirectory;
  const std::filesystem::path path = kDirectory.path() + "/" + name;
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // truncating it would make ext4 write it to the disk
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

// The options come from the length, so that any real file is a seed, and most mutations keep them.
uint64_t choices_for(std::string_view input) { return input.size() * 0x9e3779b97f4a7c15 >> 32; }

// It knows no server.
const FileFinder& local_finder() {
  static const FileFinder kFinder({});
  return kFinder;
}

// Every kind of file goes this way, since sonde tells them by their content.
void import_file(std::string_view input) {
  const uint64_t choices = choices_for(input);
  IngestOptions ingest;
  ingest.reuse_threads = (choices >> 8 & 3) == 0;
  ingest.fold_recursive_prefix = (choices >> 10 & 3) == 0;
  ingest.per_cpu_threads = (choices >> 12 & 3) == 0;
  ingest.switch_markers = (choices >> 14 & 3) == 0;
  ingest.main_thread_only = (choices >> 16 & 7) == 0;
  Observer observer;
  ProfileInput file(save_temporary("input", input), observer);
  Profile profile = file.read(local_finder(), ingest);
  if (!file.is_recording()) shape_tracks(profile, ingest);
  exercise(profile, choices);
}

// The input's parts are separated by this.
std::string_view take_part(std::string_view& input) {
  constexpr std::string_view kSeparator = "\n--\n";
  const std::string_view part = input.substr(0, input.find(kSeparator));
  input.remove_prefix(std::min(part.size() + kSeparator.size(), input.size()));
  return part;
}

// A copy with no slack around it, so that ASan sees any read past its end.
std::vector<uint8_t> exact_copy(std::string_view part) { return {part.begin(), part.end()}; }

// A kernel release, a format, and records.
void decode_tracepoints(std::string_view input) {
  const uint64_t choices = choices_for(input);
  TracingMetadata metadata{.is_big_endian = (choices & 7) == 0};
  metadata.kernel_release = take_part(input);
  metadata.formats.emplace_back(as_text(exact_copy(take_part(input))));
  TracepointDecoder decoder(metadata);
  Profile profile;
  Pipeline pipeline(profile, {}, local_finder(), Pipeline::Preloading::kNever);
  Ingestor& ingestor = pipeline.ingestor();
  ingestor.begin(describe_trace());
  for (int64_t time_ns = 1000; !input.empty(); time_ns += 1000) {
    const std::vector<uint8_t> record = exact_copy(take_part(input));
    Event event{.time_ns = time_ns, .tid = decoder.tid_of(record), .cpu = 0};
    if (event.tid >= 0 && decoder.decode(record, event)) ingestor.on_event(event);
  }
  pipeline.finish_ingesting();
  Observer observer;
  pipeline.finish_profile(observer);
  bound_figures(profile);
  exercise(profile, choices);
}

// Code at 0x1000, with its .eh_frame_hdr at 0x2000 and its .eh_frame at 0x3000.
class FuzzedBinary final : public BinaryCfi, public CodeMap {
 public:
  FuzzedBinary(Bytes header, Bytes frames, Bytes debug_frames, Bytes code)
      : tables_{CfiTable({frames, {0x3000}}, LinkerTable({header, {0x2000}})),
                CfiTable({.bytes = debug_frames, .is_debug_frame = true})},
        region_{{{0x1000}, {0x2000}}, {0x1000}, this, code} {}

  std::optional<Match> find(ElfAddress address) override {
    for (const CfiTable& table : tables_) {
      if (const std::optional<Fde> fde = table.find(address)) return Match{&table.section(), *fde};
    }
    return std::nullopt;
  }
  ElfAddress entry_point() const override { return {0x1f00}; }
  RuntimeUnwinder* runtime_unwinder() const override { return nullptr; }
  const CodeRegion* find(RuntimeAddress address) const override {
    return region_.range.contains(address) ? &region_ : nullptr;
  }

 private:
  std::array<CfiTable, 2> tables_;
  CodeRegion region_;
};

// Three sections, code, a stack, and for each walk 8 bytes: where it starts, and in what state.
void walk_stacks(std::string_view input) {
  constexpr uint64_t kStackAddress = 0x7000;
  constexpr int kMostWalks = 8;
  std::array<std::vector<uint8_t>, 5> parts;
  for (std::vector<uint8_t>& part : parts) part = exact_copy(take_part(input));
  FuzzedBinary binary(parts[0], parts[1], parts[2], parts[3]);
  QuietByteReader walks(as_bytes(input));
  const Arch arch = walks.u8() & 1 ? Arch::kAarch64 : Arch::kX86_64;
  Unwinder unwinder(arch);
  std::array<UnwoundFrame, 64> frames;
  for (int i = 0; i < kMostWalks && !walks.at_end(); ++i) {
    Registers registers;
    const uint32_t known = walks.u32();
    const uint64_t value = kStackAddress + walks.u16();
    for (unsigned number = 0; number < 32; ++number) {
      if (known >> number & 1) registers.set(number, value);
    }
    registers.set(program_counter_number(arch), walks.u16());
    registers.set(stack_pointer_number(arch), kStackAddress);
    SONDE_ASSERT(unwinder.walk(registers, parts[4], binary, frames).frame_count <= frames.size());
  }
}

// Names a profile that has samples in some of the functions that the file describes.
void name_generated(std::string_view input, bool is_jitdump) {
  constexpr size_t kMostSampled = 16;
  Profile profile;
  std::vector<JitFunction> functions;
  const std::vector<uint8_t> content = exact_copy(input);
  (is_jitdump ? read_jitdump : read_perf_map)(content, functions, profile.diagnostics);
  functions.resize(std::min(functions.size(), kMostSampled));

  profile.recording.start_clock_ns = 1000;
  const EventId event = profile.events.add({"cpu-clock", SampledEvent::CpuTime::kPeriod, 1000});
  const ModuleId module = profile.modules.add({.name = "JIT", .kind = ModuleKind::kJit});
  Thread thread{.process = profile.processes.add({1, "node"}), .tid = 1, .is_main = true};
  CodeFiles files{.binaries = {nullptr}};
  GeneratedCode& code = files.generated.emplace_back(GeneratedCode{1, "node"});
  StackId stack;
  for (const JitFunction& function : functions) {
    const ModuleOffset address{function.range.begin.value + function.range.size() / 2};
    code.frames.push_back(profile.frames.add({module, address}));
    stack = profile.stacks.add({stack, code.frames.back()});
    thread.samples.push_back({stack.index() * int64_t{1000}, 1000, stack, event, 1000});
  }
  profile.threads.add(std::move(thread));
  UniqueFd file = open_regular_file(save_temporary("input", input));
  (is_jitdump ? code.jitdumps.emplace_back() : code.perf_map) = std::move(file);
  symbolicate(profile, std::move(files), local_finder(), true);
  bound_figures(profile);
  exercise(profile, choices_for(input));
}

void describe_addresses(std::string_view input) {
  Diagnostics diagnostics;
  const auto source = open_breakpad_source(std::string(input), diagnostics);
  std::vector<uint64_t> addresses{0, UINT32_MAX, INT64_MAX, UINT64_MAX - 1, UINT64_MAX};
  for (uint64_t address = 0x1000; address < 0x1100; address += 8) addresses.push_back(address);
  std::string texts;  // so that each view is read
  for (const uint64_t address : addresses) {
    const CodeInfo info = source->describe({address});
    SONDE_ASSERT(!info.places.empty());
    for (const SourcePlace& place : info.places) {
      texts.assign(place.function).append(place.declared_in).append(place.file);
    }
  }
}

// "lib" has lines and source text, and "vdso" has machine code.
const FileFinder& finder_for_server() {
  static const FileFinder kFinder = [] {
    const std::string id(33, 'A');
    const std::filesystem::path path =
        save_temporary(fmt::format("lib/{}/lib.sym", id),
                       fmt::format("MODULE Linux x86_64 {} lib\nFILE 0 /etc/os-release\n"
                                   "INLINE_ORIGIN 0 inner\nFUNC 1000 40 0 outer\n"
                                   "INLINE 0 1 0 0 1010 8\n1000 40 2 0\nPUBLIC 2000 0 _Z1fv\n",
                                   id));
    return FileFinder({.breakpad_directories = {path.parent_path().parent_path().parent_path()}});
  }();
  return kFinder;
}

// Requests, each as a line "METHOD HOST PATH" and a body. A path that starts with ~ has the token.
void answer_requests(std::string_view input) {
  static const SharedObject kVdso = read_own_vdso();
  Table<ModuleId, Module> modules;
  modules.add({"lib", "lib", "", std::string(33, 'A')});
  modules.add({"vdso", "[vdso]", kVdso ? kVdso->build_id() : "", "B"});
  SymbolApi symbols(std::move(modules), finder_for_server());
  Routes routes("profile", [](bool) { return "page"; }, symbols, {"localhost", "[::1]"});
  while (!input.empty()) {
    std::string_view body = take_part(input);
    std::string_view line = take_until(body, '\n');
    const std::string_view method = take_word(line);
    const std::string_view host = take_word(line);
    std::string path(trim(line));
    if (path.starts_with('~')) path.replace(0, 1, routes.prefix());
    const HttpRequest request{method, path, host, body};
    const HttpResponse response = routes.respond(request);
    SONDE_ASSERT(routes.admits(request) || response.status == 403 || response.status == 404);
    if (response.content_type != "application/json") continue;
    try {
      const JsonDocument answer(*response.body);
    } catch (const Error& error) {
      assertion_failed(error.what(), __FILE__, __LINE__);
    }
  }
}

constexpr std::array kTargets = std::to_array<FuzzTarget>({
    {"perf-data", import_file},
    {"trace-dat", import_file},
    {"trace-text", import_file, true},
    {"tracepoint", decode_tracepoints, true},
    {"cfi", walk_stacks},
    {"jitdump", [](std::string_view input) { name_generated(input, true); }},
    {"perf-map", [](std::string_view input) { name_generated(input, false); }, true},
    {"breakpad", describe_addresses, true},
    {"profile", import_file, true},
    {"dhat", import_file, true},
    {"folded", import_file, true},
    {"perf-script", import_file, true},
    {"pprof", import_file},
    {"gperftools", import_file, true},
    {"cpuprofile", import_file, true},
    {"speedscope", import_file, true},
    {"heaptrack", import_file, true},
    {"massif", import_file, true},
    {"jslb", import_file},
    {"partial", import_file, true},
    {"server", answer_requests, true},
});

}  // namespace

bool FuzzTarget::run(std::string_view input) const {
  try {
    read(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::span<const FuzzTarget> fuzz_targets() { return kTargets; }

const FuzzTarget* find_fuzz_target(std::string_view name) {
  const auto found = std::ranges::find(kTargets, name, &FuzzTarget::name);
  return found == kTargets.end() ? nullptr : &*found;
}

}  // namespace sonde
