#include "agent/process.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <ucontext.h>
#include <unistd.h>

#include <charconv>

#include "agent/allocation.h"
#include "agent/exec_hooks.h"
#include "agent/libc_symbols.h"
#include "agent/loaded_object.h"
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
  if (!this_thread.recorder || !process.is_recording) return;
  if (const RecorderLease recorder{}) recorder->send_thread_name(Message::kThreadExit);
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

Channel* attach_channel(std::string_view setting) {
  // Programs that set their title overwrite the original.
  static std::array<char, 64> copy;
  setting.copy(copy.data(), copy.size() - 1);
  process.channel_setting = copy.data();

  int id = -1;
  std::from_chars(setting.begin() + kChannelSetting.size(), setting.end(), id);
  auto* channel = attach_segment<Channel>(id, sizeof(Channel));
  if (!channel || (channel->magic == kChannelMagic && !channel->is_closed)) return channel;
  system_call(SYS_shmdt, channel);
  return nullptr;
}

void find_next_functions() {
  static bool has_looked = false;
  if (std::exchange(has_looked, true)) return;
  for (Next<void()>& next : next_functions()) {
    next.address = reinterpret_cast<void (*)()>(dlsym(RTLD_NEXT, next.name));
  }
  // The program may hold a stale copy of this, which RTLD_NEXT skips.
  process.loader = static_cast<const r_debug*>(dlsym(RTLD_NEXT, "_r_debug"));
  found_sanitizer = find_sanitizer(*process.loader);
  found_sanitizer ? remove_hooks(*process.loader) : choose_operator_route();
}

// Where a function from makecontext returns to. libc does not export that address, so it is read
// from a context that is made and never run.
uint64_t find_context_return_address() {
  std::array<uint64_t, 16> stack{};
  ucontext_t context{};
  context.uc_stack = {.ss_sp = stack.data(), .ss_size = sizeof stack};
  makecontext(&context, stop_recording, 0);
  return word_at(context.uc_mcontext.gregs[REG_RSP]);
}

void find_landmarks() {
  const auto code_around = [](const auto* inside) {
    const auto object = LoadedObject::holding(reinterpret_cast<uint64_t>(inside));
    return object ? object->extent() : Range<uint64_t>{};
  };
  process.loader_code = code_around(process.loader);
  process.libc_code = code_around(gnu_get_libc_version());
  process.own_code = code_around(&process);
  process.context_return_address = find_context_return_address();
  process.own_path = LoadedObject::holding(address_of(&process))->name;
}

// Tells sonde why nothing will be counted, and leaves none of our memory in the process.
void report_sanitizer_and_leave() {
  static PathBuffer path;
  const long path_bytes = system_call(SYS_readlink, "/proc/self/exe", path.data(), path.size());
  LaneWriter lane;
  if (!lane.claim(++process.channel->image_count, true)) {
    report_shortage(Shortage::kLanes);
  } else if (lane.map_slots()) {
    describe_image(lane);
    lane.send_text(Message::kSanitizer, static_cast<uint64_t>(*found_sanitizer),
                   {path.data(), static_cast<size_t>(std::max(path_bytes, 0L))});
    lane.unmap_slots();
  }
  detach_lane_bank();
  system_call(SYS_shmdt, std::exchange(process.channel, nullptr));
}

void start(char** environment) {
  static bool has_started = false;
  find_next_functions();
  if (!environment || std::exchange(has_started, true)) return;
  // Before libc's constructor has run, getenv finds nothing.
  const Strings setting = find_setting(environment, kChannelSetting);
  process.channel = setting ? attach_channel(*setting) : nullptr;
  if (!process.channel) return;
  process.allowance_bytes = process.channel->allowance_bytes;
  if (!attach_lane_bank()) return report_shortage(Shortage::kMemory);
  if (found_sanitizer) return report_sanitizer_and_leave();
  if (!prepare_recorder_pool()) return report_shortage(Shortage::kMemory);
  if (!create_thread_end_key()) return;
  find_landmarks();
  process.is_recording = true;
  if (!RecorderLease()) return;  // which announces the process
  const HeapMode mode = process.channel->mode;
  redirect_libc_symbols(*process.loader, 0);  // a failure matters only once a library is loaded
  look_at_new_objects();
  process.counts_heap = mode == HeapMode::kHeap;
  process.counts_copies = process.watches_bytes = mode == HeapMode::kCopy;
  process.counts_events = mode == HeapMode::kAdHoc;
}

// The library is linked so that this runs before all other constructors.
[[gnu::constructor]] void on_load(int /*count*/, char** /*arguments*/, char** environment) {
  start(environment);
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
  constexpr auto kBytes = static_cast<int64_t>(kPageBytes);
  if (const RecorderLease recorder{}) {
    recorder->send_thread_name(Message::kThread);
    recorder->lane().send(Message::kExit, 0, ExitMessage{pages[1] * kBytes, pages[2] * kBytes});
    recorder->lane().wake_reader();
  }
}

}  // namespace

void start_on_first_call() { start(environ); }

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
