#include "agent/sampler/interpreter_frames.h"

#include "agent/readable_stack.h"
#include "agent/sampler/processor.h"
#include "agent/sampler/sampled_process.h"
#include "runtimes/python/frame_reader.h"

namespace sonde::agent {
namespace {

// A forked child inherits it. What is out of date or torn leads to no frames, and never to a fault.
constinit python::Interpreter known_interpreter;

// Our own memory, in which each page is tried through the kernel first.
class ProbedMemory {
 public:
  std::string_view view(uint64_t address, size_t size) {
    if (address + size < address) return {};
    for (uint64_t page = address / kSmallPageBytes; page * kSmallPageBytes < address + size;
         ++page) {
      uint64_t& known = readable_pages_[page % readable_pages_.size()];
      if (page == 0 || (known != page && !is_readable(page * kSmallPageBytes))) return {};
      known = page;
    }
    return {pointer_to<const char>(address), size};
  }

 private:
  std::array<uint64_t, 16> readable_pages_{};
};

}  // namespace

bool has_interpreter(const SampleChannel& channel) {
  const InterpreterNotice& notice = channel.interpreters[notice_index(sampled_process.pid)];
  if (notice.pid.load(std::memory_order_acquire) == sampled_process.pid) {
    known_interpreter = notice.interpreter;
  }
  return known_interpreter.is_readable();
}

size_t write_interpreter_frames(std::span<char> buffer) {
  const python::Interpreter interpreter = known_interpreter;
  if (!interpreter.is_readable()) return 0;
  ProbedMemory memory;
  python::FrameReader reader(interpreter, memory);
  const uint64_t thread_state = reader.find_thread_state(
      [&](uint64_t one) { return is_own_pthread(reader.pthread_of(one)); });
  return thread_state != 0 ? reader.write_list(thread_state, buffer) : 0;
}

}  // namespace sonde::agent
