#include "session/heap_attachment.h"

#include <thread>

#include "base/error.h"
#include "os/procfs.h"

namespace sonde {

HeapAttachment::HeapAttachment(int32_t pid, const std::string& agent_path, const HeapSource& source)
    : pid_(pid) {
  const TaskStatus status = read_task_status(pid).value_or(TaskStatus());
  try {
    if (const std::string_view obstacle = obstacle_to_agents(status); !obstacle.empty()) {
      fail("it {}", obstacle);
    }
    loader_.emplace(pid, agent_path);
  } catch (const Error& error) {
    fail_because(error.what());
  }
  loader_->request(source.open_channel_to(status.effective_uid));
}

void HeapAttachment::fail_because(std::string_view cause) const {
  fail("cannot attach to process {}: {}", pid_, cause);
}

bool HeapAttachment::keep_up(Diagnostics& diagnostics) {
  if (!loader_->has_same_memory()) {
    if (!has_entered_) fail_because("it ended, or called exec, before it allocated anything");
    // An ending process loses its memory a moment before it is seen to end.
    if (!read_program_link(pid_).empty()) {
      diagnostics.note(
          "The process called exec, which ended the recording. Attach again for the "
          "heap of its new program.");
    }
    return false;
  }
  if (const std::optional<Mailbox::Result> result = has_entered_ ? std::nullopt : loader_->poll()) {
    if (result != Mailbox::Result::kAttached) fail_because(loader_->describe(*result));
    has_entered_ = true;
  }
  return true;
}

std::optional<Mailbox::Result> HeapAttachment::await_result() {
  constexpr int kMostPolls = 250;
  for (int polls = 0; polls < kMostPolls && loader_->has_same_memory(); ++polls) {
    if (const std::optional<Mailbox::Result> result = loader_->poll()) return result;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  loader_->withdraw();
  return std::nullopt;
}

// An idle process cannot be made to let go. Its hooks then pass each call on until it is attached
// to again.
void HeapAttachment::leave() {
  if (!has_entered_) {
    loader_->withdraw();
    if (!loader_->has_begun()) {
      fail_because("it did not call its allocator in that time, so there is nothing to save");
    }
    if (!await_result()) fail_because("its dynamic loader was busy for all that time");
  }
  loader_->request(Mailbox::kLeave);
  await_result();
}

}  // namespace sonde
