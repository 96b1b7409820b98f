#include "agent/hook.h"
#include "agent/sampler/records.h"
#include "agent/sampler/tick_signal.h"

// Each new thread gets its timer before it runs any of the program's code.

namespace sonde::agent {
namespace {

using ThreadFunction = void* (*)(void*);

SONDE_NEXT(int, pthread_key_create, pthread_key_t*, void (*)(void*));
SONDE_NEXT(int, pthread_setspecific, pthread_key_t, const void*);

// It is made while the process has one thread.
pthread_key_t thread_end_key;
bool has_thread_end_key;

void on_thread_end(void* thread) {
  if (sampled_process.is_sandboxed || sampled_process.pid != own_pid()) return;
  if (const ChannelLease channel{}) send_usage(*channel);
  stop_sampling(*static_cast<SampledThread*>(thread));
}

[[gnu::noinline]] void begin_thread(SampledThread& thread) {
  // libc's frames, and a sanitizer's, lie above ours.
  constexpr uint64_t kStartingFramesBytes = 2048;
  if (!sampled_process.is_recording || next_pthread_setspecific(thread_end_key, &thread) != 0) {
    return;
  }
  claim_tick_signal();  // glibc takes it for its first thread
  thread.stack_end = address_of(__builtin_frame_address(0)) + kStartingFramesBytes;
  start_sampling(thread);
  if (const ChannelLease channel{}) send_thread(*channel, thread);
}

// It ends in a tail call, and so appears in no sample's stack.
void* run_thread(void* place) {
  auto& thread = *static_cast<SampledThread*>(place);
  const auto function = reinterpret_cast<ThreadFunction>(const_cast<void*>(thread.start[0]));
  void* argument = const_cast<void*>(thread.start[1]);
  begin_thread(thread);
  return function(argument);
}

template <class Create>
int create_sampled_thread(ThreadFunction function, void* argument, Create create) {
  if (!is_recording_this_process()) return create(function, argument);
  if (!sampled_process.has_threads.exchange(true)) adapt_tick_signal();
  if (!has_thread_end_key) {
    has_thread_end_key = next_pthread_key_create(&thread_end_key, on_thread_end) == 0;
  }
  SampledThread* thread = has_thread_end_key ? take_thread() : nullptr;
  if (!thread) return create(function, argument);
  thread->start[0] = reinterpret_cast<const void*>(function);
  thread->start[1] = argument;
  const int error = create(run_thread, thread);
  if (error != 0) thread->is_taken = false;
  return error;
}

}  // namespace

SONDE_HOOK(int, pthread_create, void* id, const void* attributes, ThreadFunction function,
           void* argument) {
  return create_sampled_thread(function, argument, [&](ThreadFunction ours, void* place) {
    return next_pthread_create(id, attributes, ours, place);
  });
}

// Its function returns an int, in the same register.
SONDE_HOOK(int, thrd_create, void* id, ThreadFunction function, void* argument) {
  return create_sampled_thread(function, argument, [&](ThreadFunction ours, void* place) {
    return next_thrd_create(id, ours, place);
  });
}

// musl takes the signal at the first of these.
SONDE_HOOK(int, pthread_cancel, pthread_t id) {
  const int error = next_pthread_cancel(id);
  if (is_recording_this_process()) claim_tick_signal();
  return error;
}

}  // namespace sonde::agent
