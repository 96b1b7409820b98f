#include "agent/sampler/start_up.h"

#include "agent/hook.h"
#include "agent/sampler/loaded_objects.h"
#include "agent/sampler/preloading.h"
#include "agent/sampler/records.h"
#include "agent/sampler/syscall_sites.h"
#include "agent/sampler/tick_signal.h"

// How a preloaded agent begins and ends.

namespace sonde::agent {
namespace {

SONDE_NEXT(int*, __errno_location, void);

// Programs that set their title overwrite the original.
std::array<char, 48> own_channel_setting;

// Takes out the two settings that brought us here, and returns that of the channel.
const char* restore_environment(char** environment) {
  char** channel = find_setting(environment, kSampleChannelSetting);
  char** preload = channel ? find_setting(environment, kPreloadSetting) : nullptr;
  if (!preload) return nullptr;
  const char* setting = *channel;
  char** former = find_setting(environment, kFormerPreloadSetting);
  if (former) *preload = *former + kFormerPrefixBytes;
  char** kept = environment;
  for (char** entry = environment; *entry; ++entry) {
    if (entry != channel && entry != (former ? former : preload)) *kept++ = *entry;
  }
  // Go and others expect the auxiliary vector after the null. The gap becomes an entry of that.
  kept[0] = nullptr;
  kept[1] = pointer_to<char>(AT_IGNORE);
  return setting;
}

int32_t channel_id_in(std::string_view setting) {
  setting.copy(own_channel_setting.data(), own_channel_setting.size() - 1);
  setting.remove_prefix(kSampleChannelSetting.size());
  uint32_t id = 0;
  for (const char digit : setting) id = id * 10 + (digit - '0');
  return static_cast<int32_t>(id);
}

// glibc runs this before its own constructor, which sets `environ`. musl passes no arguments.
[[gnu::constructor]] void on_load(int /*count*/, char** arguments, char** environment) {
  const char* setting = restore_environment(&environ && environ ? environ : environment);
  if (!setting || !join_recording(channel_id_in(setting))) return;
  sampled_process.code_signature = signature_of_loaded_code();
  const ChannelLease channel;
  if (!channel) return;
  send_image(*channel, is_loaded_by_glibc() ? arguments : nullptr);
  patch_go_program();
  claim_tick_signal();
  SampledThread* thread = take_thread();
  if (!thread) return;
  // The kernel put both the arguments and the environment on the stack, above all frames.
  thread->stack_end = is_loaded_by_glibc() ? address_of(arguments) : address_of(setting);
  start_sampling(*thread);
}

[[gnu::destructor]] void on_exit() { send_last_records(); }

}  // namespace

const char* channel_setting() { return own_channel_setting.data(); }

int& programs_errno() { return *next___errno_location(); }

void send_last_records() {
  if (!is_recording_this_process()) return;
  if (const ChannelLease channel{}) {
    send_mappings(*channel);
    send_usage(*channel);
  }
}

// A function that is missing now may come with a library that is loaded later.
void start_on_first_call() {
  for (Next<void()>& next : next_functions()) {
    if (!next.address) next.address = reinterpret_cast<void (*)()>(find_next_symbol(next.name));
  }
}

}  // namespace sonde::agent
