#include "agent/process.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <ucontext.h>
#include <unistd.h>

#include <charconv>

#include "agent/allocation.h"
#include "agent/exec_hooks.h"
#include "agent/exported_symbols.h"
#include "agent/libc_symbols.h"
#include "agent/loaded_object.h"
#include "agent/processor_frames.h"
#include "agent/python_stacks.h"
#include "agent/sanitizer.h"

namespace sonde::agent {

constinit ProcessState process;
constinit thread_local ThreadState this_thread;

namespace {

pthread_key_t thread_end_key;
constinit std::optional<Sanitizer> found_sanitizer;

void on_thread_end(void* /*value*/) {
  this_thread.has_ended = true;
  forget_threads_tallies();
  if (!this_thread.recorder) return;
  // The lease gives the recorder back.
  if (const RecorderLease recorder{}; recorder && process.is_recording) {
    recorder->send_thread_name(Message::kThreadExit);
  }
}

// The copies of libc that dlmopen loads each number their keys from 0, but keep a thread's values
// in the same place. So ours is the last of those whose values need no allocation.
bool create_thread_end_key() {
  constexpr size_t kKeysInThread = 32;
  std::array<pthread_key_t, kKeysInThread> keys{};
  size_t count = 0;
  while (count < keys.size() && pthread_key_create(&keys[count], on_thread_end) == 0) {
    if (keys[count++] >= kKeysInThread - 1) break;
  }
  if (count == 0) return false;
  thread_end_key = keys[--count];
  for (const pthread_key_t unused : std::span(keys).first(count)) pthread_key_delete(unused);
  return true;
}

Channel* attach_named_channel(std::string_view setting) {
  // Programs that set their title overwrite the original.
  static std::array<char, 64> copy;
  setting.copy(copy.data(), copy.size() - 1);
  process.channel_setting = copy.data();

  int id = -1;
  std::from_chars(setting.begin() + kChannelSetting.size(), setting.end(), id);
  return attach_channel(id);
}

// For what an older glibc lacks. A failed dlsym would leave its error for the program.
void* find_if_defined(void* scope, const char* name) {
  const bool is_defined =
      find_after_us(*process.loader, name) || find_first_definition(*process.loader, name);
  return is_defined ? dlsym(scope, name) : nullptr;
}

// False for a hook that is called meanwhile.
bool find_next_functions() {
  static bool has_looked = false;
  static bool has_found = false;
  if (std::exchange(has_looked, true)) return has_found;
  // The program may hold a stale copy of this, which RTLD_NEXT skips.
  process.loader = static_cast<const r_debug*>(dlsym(RTLD_NEXT, "_r_debug"));
  process.find_object = reinterpret_cast<decltype(process.find_object)>(
      find_if_defined(RTLD_DEFAULT, "_dl_find_object"));
  if (const void* flag = find_if_defined(RTLD_DEFAULT, "__libc_single_threaded")) {
    process.single_threaded = static_cast<const char*>(flag);
  }
  // Before glibc 2.34, dlsym calls calloc, and does without if that fails. So calloc comes last: an
  // allocator that starts up may call any hook.
  for (const bool wants_calloc : {false, true}) {
    for (Next<void()>& next : next_functions()) {
      if (are_equal_names(next.name, "calloc") != wants_calloc) continue;
      next.address =
          reinterpret_cast<void (*)()>(process.find_object ? dlsym(RTLD_NEXT, next.name)
                                                           : find_if_defined(RTLD_NEXT, next.name));
    }
  }
  found_sanitizer = find_sanitizer(*process.loader);
  process.is_attached = find_first_definition(*process.loader, "gnu_get_libc_version") != nullptr;
  if (!process.is_attached) {
    found_sanitizer ? remove_hooks(*process.loader) : choose_operator_route();
  }
  return has_found = true;
}

// Where a function from makecontext returns to. libc does not export that address, so it is read
// from a context that is made and never run.
uint64_t find_context_return_address() {
  std::array<uint64_t, 16> stack{};
  ucontext_t context{};
  context.uc_stack = {.ss_sp = stack.data(), .ss_size = sizeof stack};
  makecontext(&context, stop_recording, 0);
  return first_return_address(context);
}

void find_landmarks() {
  const auto code_around = [](const auto* inside) {
    const auto object = LoadedObject::holding(reinterpret_cast<uint64_t>(inside));
    return object ? object->up_to_end_of_code() : Range<uint64_t>{};
  };
  process.loader_code = code_around(process.loader);
  process.loader_bytes = process.loader_code.size();
  process.libc_code = code_around(gnu_get_libc_version());
  process.own_code = code_around(&process);
  process.context_return_address = find_context_return_address();
  process.own_path = LoadedObject::holding(address_of(&process))->name;
}

// Tells sonde why nothing will be counted, and leaves none of our memory in the process.
void report_sanitizer_and_leave() {
  if (!attach_lane_bank()) return report_shortage(Shortage::kMemory);
  static PathBuffer path;
  LaneWriter lane;
  if (!lane.claim(++process.channel->image_count, true)) {
    report_shortage(Shortage::kLanes);
  } else if (lane.map_slots()) {
    describe_image(lane);
    lane.send_text(Message::kSanitizer, static_cast<uint64_t>(*found_sanitizer),
                   read_program_path(path));
    lane.unmap_slots();
  }
  detach_lane_bank();
  system_call(SYS_shmdt, std::exchange(process.channel, nullptr));
}

void start(char** environment) {
  if (!find_next_functions() || (!environment && !process.is_attached)) return;
  if (std::exchange(process.has_started, true) || process.is_attached) return;
  // Before libc's constructor has run, getenv finds nothing.
  const Strings setting = find_setting(environment, kChannelSetting);
  process.channel = setting ? attach_named_channel(*setting) : nullptr;
  if (!process.channel) return;
  if (found_sanitizer) return report_sanitizer_and_leave();
  if (!start_recording()) return;
  const HeapMode mode = process.channel->mode;
  // A failure matters only once a library is loaded.
  if (may_look_up_symbols(*process.loader)) redirect_libc_symbols(*process.loader, 0);
  look_at_new_objects();
  if (process.sampling_mask != 0) bypass_byte_hooks();
  process.counts_heap = mode == HeapMode::kHeap;
  process.counts_copies = process.watches_bytes = mode == HeapMode::kCopy;
  process.counts_events = mode == HeapMode::kAdHoc;
  if (process.channel->reads_interpreters) hook_python();
}

// The library is linked so that this runs before all other constructors.
[[gnu::constructor]] void on_load(int /*count*/, char** arguments, char** environment) {
  process.arguments = arguments;
  start(environment);
  if (process.is_attached) process.arguments = nullptr;  // the program may have written over them
}

// A short process is gone before sonde has looked at its memory. Counting goes on after this:
// other libraries' destructors are still to come.
[[gnu::destructor]] void on_exit() {
  if (!process.is_recording) return;
  std::array<char, 128> buffer;
  const std::string_view text = ReadOnlyFile("/proc/self/statm").read_at(0, buffer);
  std::array<int64_t, 3> pages{};
  const char* next = text.begin();
  for (int64_t& count : pages) {
    if (next < text.end()) next = std::from_chars(next, text.end(), count).ptr + 1;
  }
  const auto bytes = static_cast<int64_t>(page_bytes());
  if (const RecorderLease recorder{}) {
    recorder->send_thread_name(Message::kThread);
    recorder->lane().send(Message::kExit, 0, ExitMessage{pages[1] * bytes, pages[2] * bytes});
    // So that sonde opens the program's file before a script can delete it.
    recorder->lane().wake_reader();
  }
}

}  // namespace

void start_on_first_call() { start(environ); }

void start_before_constructor() {
  if (!find_next_functions() || process.loader->r_state != r_debug::RT_CONSISTENT) return;
  // There the kernel has left the count of the arguments, those, and the environment.
  char** const* first = static_cast<char***>(find_after_us(*process.loader, "__libc_stack_end"));
  start(environ || !first ? environ : *first + address_of(**first) + 2);
}

Channel* attach_channel(int id, void* place) {
  auto* channel = attach_segment<Channel>(id, sizeof(Channel));
  if (!channel) return nullptr;
  if (channel->magic != kChannelMagic || channel->is_closed) {
    system_call(SYS_shmdt, channel);
    return nullptr;
  }
  process.channel_id = id;
  process.allowance_bytes = channel->allowance_bytes;
  if (!place) return channel;
  const long moved = system_call(SYS_mremap, channel, sizeof(Channel), sizeof(Channel),
                                 MREMAP_MAYMOVE | MREMAP_FIXED, place);
  return moved < 0 ? channel : pointer_to<Channel>(moved);
}

bool start_recording() {
  if (!attach_lane_bank() || !prepare_recorder_pool() ||
      !start_sampling(process.channel->sample_bytes)) {
    report_shortage(Shortage::kMemory);
    return false;
  }
  if (!process.own_path) {
    if (!create_thread_end_key()) return false;
    find_landmarks();
  }
  process.is_recording = true;
  // The first lease announces the process. An attaching thread may be none of the program's.
  return process.is_attached || RecorderLease();
}

bool has_sanitizer() { return found_sanitizer.has_value(); }

void notice_this_thread() {
  static std::atomic<uint32_t> thread_count;
  if (this_thread.serial != 0) return;
  this_thread.serial = ++thread_count;
  pthread_setspecific(thread_end_key, &this_thread);
}

void stop_recording() {
  process.is_recording = process.counts_heap = process.counts_copies = process.counts_events =
      process.counts_accesses = process.watches_bytes = false;
}

}  // namespace sonde::agent
