#pragma once

#include <ucontext.h>

#include "agent/exec_hooks.h"
#include "agent/sampler/sampled_thread.h"

// What the agent tells sonde. Each of these is safe in a signal handler, and never waits.

namespace sonde::agent {

// With no `arguments`, they are read from /proc.
void send_image(SampleChannel& channel, Strings arguments);
void send_fork(SampleChannel& channel, int32_t parent_pid);
// For a program that cannot say so itself. It may be called in the child of a vfork.
void send_image_without_agent(SampleChannel& channel, const Launch& launch);
void send_exec_failure(SampleChannel& channel);
void send_thread(SampleChannel& channel, const SampledThread& thread);
void send_sample(SampleChannel& channel, SampledThread& thread, const ucontext_t& context);
void send_usage(SampleChannel& channel);
// The process may be gone by the time that sonde comes to its last samples.
void send_mappings(SampleChannel& channel);

}  // namespace sonde::agent
