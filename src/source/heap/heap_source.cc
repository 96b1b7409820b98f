#include "source/heap/heap_source.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "os/own_resources.h"
#include "os/procfs.h"
#include "source/heap/tally_reader.h"
#include "source/proc/running_processes.h"

namespace sonde {
namespace {

constexpr int32_t kMostPids = 1 << 22;

uint64_t inode_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

int32_t as_task_id(uint64_t number) { return static_cast<int32_t>(number % kMostPids); }

std::string describe_unreached(Unreached what, std::string_view program) {
  return fmt::format(
      "Not counted: {} has {}.", printable(program),
      what == Unreached::kShellCommand
          ? "dropped the agent from its environment, and then given system or popen a command to "
            "which it could not be added"
          : "loaded libraries where the system forbids changing libc's symbols. Any that it opened "
            "with RTLD_DEEPBIND or dlmopen allocates and frees unseen");
}

}  // namespace

HeapSource::HeapSource(const HeapRequest& request, EventSink& sink, Diagnostics& diagnostics)
    : sink_(sink),
      diagnostics_(diagnostics),
      lanes_(request, sink, diagnostics,
             [this](const LaneMessage& message) { on_message(message); }),
      pid_namespaces_{inode_of("/proc/self/ns/pid")},
      is_sampled_(request.sample_bytes != 0) {
  // A lane fills in a millisecond, and its thread then waits for us.
  request_prompt_wakeups();
  sink_.begin(recorded_here({.heap = request}));
}

int HeapSource::open_channel_to(uint32_t uid) const {
  lanes_.permit(uid);
  return lanes_.segment_id();
}

std::string HeapSource::channel_setting() const {
  return fmt::format("{}{}", kChannelSetting, lanes_.segment_id());
}

// A futex cannot be polled together with a descriptor, so the sleep is short instead.
void HeapSource::wait_and_deliver(int /*wake_fd*/, int timeout_ms) {
  // Samples take long to fill a lane.
  const int64_t pause_ns = is_sampled_ ? 20 * kNsPerMs : was_busy_ ? 500 * kNsPerUs : 4 * kNsPerMs;
  lanes_.sleep(std::min(timeout_ms * kNsPerMs, pause_ns));
  deliver();
}

bool HeapSource::is_gone(Image& image) {
  if (image.id_offset == 0) image.pid_here = image.pid;
  for (const int32_t pid : image.pid_here == 0 ? list_processes() : std::vector<int32_t>()) {
    if (namespace_of(pid, "pid") == image.pid_namespace &&
        read_task_status(pid).value_or(TaskStatus()).innermost_pid == image.pid - image.id_offset) {
      image.pid_here = pid;
    }
  }
  return image.pid_here == 0 || task_is_gone(image.pid_here);
}

void HeapSource::deliver() {
  constexpr int64_t kCensusIntervalNs = 4 * kNsPerMs;
  const int64_t now_ns = monotonic_now_ns();
  const bool takes_census = now_ns >= next_census_ns_;
  // They are found gone first, so that all that they wrote is there to be read.
  std::vector<uint32_t> gone;
  if (takes_census) {
    next_census_ns_ = now_ns + kCensusIntervalNs;
    for (auto& [id, image] : images_) {
      if (is_gone(image)) gone.push_back(id);
    }
  }
  was_busy_ = lanes_.read();
  for (const uint32_t id : gone) end_image(id, now_ns, false);
  for (const uint32_t id : std::exchange(ended_images_, {})) lanes_.free_lanes_of(id);
  if (!takes_census) return;
  for (const auto& [id, image] : images_) {
    if (image.id_offset == 0 && !image.has_exited) memory_.on_activity(image.pid);
  }
  memory_.look();
  observations_.deliver_until(INT64_MAX, sink_);
  read_thread_names();
}

// A thread is often named after its first allocation, and may never end.
void HeapSource::read_thread_names() {
  constexpr int64_t kIntervalNs = 50 * kNsPerMs;
  const int64_t now_ns = monotonic_now_ns();
  if (now_ns < next_naming_ns_) return;
  for (const auto& [id, image] : images_) {
    for (const auto& [lane, tid] : image.tids_by_lane) {
      // The name of a main thread may already be that of its next program.
      if (image.id_offset != 0 || tid == image.pid || lanes_.latest_time_ns(lane) == 0) continue;
      if (const std::optional<std::string> name = read_task_name(tid)) {
        sink_.on_event({now_ns, image.pid, tid, kUnknownCpu, NameEvent{*name}});
      }
    }
  }
  next_naming_ns_ = now_ns + std::max(kIntervalNs, (monotonic_now_ns() - now_ns) * 100);
}

HeapPrograms HeapSource::finish() {
  const int64_t now_ns = monotonic_now_ns();
  next_census_ns_ = 0;
  deliver();
  lanes_.close();
  while (!images_.empty()) end_image(images_.begin()->first, now_ns, false);
  note_shortages();
  return std::move(programs_);
}

void HeapSource::note_shortages() {
  const auto note = [&](Shortage shortage, BlindSpot spot, std::string_view before,
                        std::string_view after) {
    if (const uint32_t count = lanes_.images_short_of(shortage)) {
      diagnostics_.note(
          fmt::format("{}{} {}: {}.", before, count, count == 1 ? "process" : "processes", after),
          spot);
    }
  };
  const std::string allowance = fmt::format(
      "under `ulimit -v` or `ulimit -d` the agent takes only {} MB, unless {} gives it more",
      agent_allowance_bytes() / kMiB, kAllowanceVariable);
  note(Shortage::kLanes, BlindSpot::kPart, "Counting stopped in ",
       fmt::format("there were too many processes and threads at once. There is room for {}, and "
                   "for fewer under `ulimit -v`",
                   kBanks[0].lane_count));
  note(Shortage::kMemory, BlindSpot::kPart, "Counting stopped in ",
       "no memory was left for the agent. See `ulimit -v` and `ulimit -d`");
  note(Shortage::kTurns, BlindSpot::kPart, "Counting stopped in ",
       "threads had to take turns, and one did not end its turn; " + allowance);
  note(Shortage::kStackDepth, BlindSpot::kNone, "Deep stacks were cut for lack of memory in ",
       allowance);
  note(Shortage::kAccesses, BlindSpot::kAccesses,
       "Accesses were not counted at some sites for lack of memory in ", allowance);
}

void HeapSource::on_message(const LaneMessage& message) {
  if (message.kind == Message::kImage) return on_image(message);
  const auto found = images_.find(message.image);
  if (found == images_.end()) return diagnostics_.count(Damage::kBadRecords);
  Image& image = found->second;
  const auto send = [&](int32_t tid, auto body) {
    sink_.on_event({message.time_ns, image.pid, tid, kUnknownCpu, body});
  };
  std::string_view content = message.content;
  switch (message.kind) {
    case Message::kThread:
    case Message::kThreadExit: {
      const int32_t tid = image.id_offset + as_task_id(message.number);
      image.tids_by_lane[message.lane] = tid;
      send(tid, NameEvent{content});
      send(tid, LaneEvent{message.lane});
      if (message.kind == Message::kThreadExit) send(tid, ExitEvent{});
      break;
    }
    case Message::kExit: {
      const auto [resident_bytes, file_bytes] = take_fields<ExitMessage>(content);
      image.has_exited = true;
      if (file_bytes < 0 || resident_bytes <= file_bytes) break;
      send(image.pid, MemoryEvent{{file_bytes, resident_bytes - file_bytes}, resident_bytes});
      break;
    }
    case Message::kCode: on_code(message, image); break;
    case Message::kInterpretedFrame:
      send(image.pid, InterpretedFrameEvent{message.number, content});
      break;
    case Message::kWillExec: programs_.started.emplace(content); break;
    case Message::kLoaded:
      (message.number != 0 ? programs_.instrumented : programs_.loaded)
          .insert(resolve_links(std::string(content)));
      break;
    case Message::kTallies: on_tallies(message, image); break;
    case Message::kSanitizer: on_sanitizer(message, image); break;
    case Message::kRequestRefused: on_refusal(static_cast<Refusal>(message.number)); break;
    case Message::kUnreached:
      diagnostics_.note(describe_unreached(static_cast<Unreached>(message.number), image.name),
                        BlindSpot::kProgram, image.name);
      break;
    default: diagnostics_.count(Damage::kBadRecords);
  }
}

void HeapSource::on_image(const LaneMessage& message) {
  constexpr size_t kMostNamespaces = INT32_MAX / kMostPids;
  std::string_view content = message.content;
  const auto fields = take_fields<ImageMessage>(content);
  auto known = fields.pid_namespace == 0 ? pid_namespaces_.begin()
                                         : std::ranges::find(pid_namespaces_, fields.pid_namespace);
  if (known == pid_namespaces_.end()) known = pid_namespaces_.insert(known, fields.pid_namespace);
  const auto id_offset =
      static_cast<int32_t>((known - pid_namespaces_.begin()) % kMostNamespaces * kMostPids);
  const int32_t pid = id_offset + as_task_id(fields.pid);
  const int32_t parent_pid = id_offset + as_task_id(fields.parent_pid);

  const auto earlier = images_by_pid_.find(pid);
  const bool follows_exec = earlier != images_by_pid_.end() && fields.is_forked == 0 &&
                            !images_.at(earlier->second).has_exited;
  if (earlier != images_by_pid_.end()) end_image(earlier->second, message.time_ns, follows_exec);
  end_image(message.image, message.time_ns, false);
  if (!follows_exec && images_by_pid_.contains(parent_pid)) {
    sink_.on_event({message.time_ns, pid, pid, kUnknownCpu, ForkEvent{parent_pid, parent_pid}});
  }
  images_by_pid_[pid] = message.image;
  images_[message.image] = {pid, id_offset, false, {{message.lane, pid}}, {}, fields.pid_namespace};

  std::vector<std::string> arguments;
  while (!content.empty()) arguments.emplace_back(take_until(content, '\0'));
  const std::string_view name = text_before_nul(as_bytes({fields.name.data(), fields.name.size()}));
  images_[message.image].name = name;
  programs_.entered.emplace(name);
  sink_.on_event({message.time_ns, pid, pid, kUnknownCpu,
                  NameEvent{name, true, arguments, fields.is_forked != 0}});
}

void HeapSource::on_code(const LaneMessage& message, const Image& image) {
  std::string_view content = message.content;
  const auto code = take_fields<CodeMessage>(content);
  if (code.start >= code.end || code.build_id_bytes > code.build_id.size()) {
    return diagnostics_.count(Damage::kBadRecords);
  }
  const std::string build_id = to_hex(std::span(code.build_id).first(code.build_id_bytes));
  // The loader knows a library by the link that led to it, and the kernel by its real name.
  const std::string path =
      content.starts_with('/') ? resolve_links(std::string(content)) : std::string(content);
  sink_.on_event({message.time_ns, image.pid, image.pid, kUnknownCpu,
                  MappingEvent{.range = {{code.start}, {code.end}},
                               .file_offset = {code.file_offset},
                               .path = path,
                               .build_id = build_id,
                               .inode = build_id.empty() ? inode_of(path) : 0}});
}

void HeapSource::on_tallies(const LaneMessage& message, Image& image) {
  std::string_view content = message.content;
  image.tally_bytes = take_fields<TalliesMessage>(content).segment_bytes;
  image.tallies = SharedSegment::attach(static_cast<int>(message.number), image.tally_bytes);
  if (image.tallies) {
    image.tallies->map_only_first(sizeof(TallySegment));
  } else {
    diagnostics_.note("Accesses were not counted in a process that got no shared memory.",
                      BlindSpot::kAccesses);
  }
}

void HeapSource::on_sanitizer(const LaneMessage& message, const Image& image) {
  constexpr std::array<std::string_view, 4> kNames = {"AddressSanitizer", "LeakSanitizer",
                                                      "ThreadSanitizer", "MemorySanitizer"};
  SanitizedProgram& program =
      programs_.sanitized[message.content.empty() ? image.name : std::string(message.content)];
  if (message.number < kNames.size()) program.sanitizer = kNames[message.number];
  program.task_names.insert(image.name);
}

void HeapSource::on_refusal(Refusal refusal) {
  constexpr std::array kSentences = {
      "The program asked for a histogram, which needs access counts: build it with `sonde cc`, or "
      "use --engine valgrind.",
      "A histogram was asked for at an address that is in no counted block.",
      "A histogram was asked for a block of more than 1 MiB, which is the limit.",
      "A histogram was asked for a block whose site already has one of another size.",
      "Some client requests are not counted: the system forbids changing the program's code."};
  if (const auto index = static_cast<size_t>(refusal); index < kSentences.size()) {
    diagnostics_.note(kSentences[index],
                      index + 1 == kSentences.size() ? BlindSpot::kPart : BlindSpot::kNone);
  }
}

void HeapSource::end_image(uint32_t id, int64_t time_ns, bool by_exec) {
  auto entry = images_.extract(id);
  if (!entry) return;
  Image& image = entry.mapped();
  ended_images_.push_back(id);
  images_by_pid_.erase(image.pid);
  // We notice an end late, but a process that said that it would exit did so at once.
  if (image.has_exited) time_ns = 0;
  for (const auto& [lane, tid] : image.tids_by_lane) {
    time_ns = std::max(time_ns, lanes_.latest_time_ns(lane));
  }
  const auto send = [&](int32_t tid, auto body) {
    sink_.on_event({time_ns, image.pid, tid, kUnknownCpu, body});
  };
  if (image.tallies && !read_tallies(*image.tallies, image.tally_bytes,
                                     [&](const TallyEvent& tally) { send(image.pid, tally); })) {
    diagnostics_.note(
        "Accesses were not counted in a process, since sonde had no memory left to read them.",
        BlindSpot::kAccesses);
  }
  send(image.pid, HeapEndEvent{by_exec});
  if (by_exec || (!image.has_exited && image.id_offset == 0 && process_is_running(image.pid))) {
    return;
  }
  for (const auto& [lane, tid] : image.tids_by_lane) send(tid, ExitEvent{});
  send(image.pid, ExitEvent{});
}

}  // namespace sonde
