#include "source/heap/agent_loader.h"

#include <elf.h>

#include <algorithm>
#include <cstddef>

#include "base/arch.h"
#include "base/error.h"
#include "base/text.h"
#include "os/procfs.h"
#include "source/heap/borrowing_stub.h"

namespace sonde {
namespace {

// The program's own slots are tried alone at first: it is never unloaded, and holds no lock of
// libc's when it allocates. A library must have stayed loaded for this many looks.
constexpr int kPollsBeforeLibraries = 8;

bool starts_object(const MemoryMapping& mapping) {
  return mapping.file_offset.value == 0 && mapping.readable && mapping.inode != 0 &&
         !mapping.path.starts_with("/dev/") && !mapping.path.starts_with("/SYSV");
}

StubConstants find_constants(const RemoteMemory& memory, const RemoteObject& libc,
                             const std::string& agent_path) {
  const auto find = [&](std::string_view name) {
    const uint64_t address = libc.find_symbol(memory, name);
    if (address == 0) fail("its glibc is too old or too new for the agent: it has no {}", name);
    return address;
  };
  StubConstants constants{.dlopen = find("dlopen"),
                          .dlsym = find("dlsym"),
                          .dlerror = find("dlerror"),
                          .errno_location = find("__errno_location"),
                          .pthread_create = find("pthread_create"),
                          .pthread_detach = find("pthread_detach"),
                          .single_threaded = find("__libc_single_threaded"),
                          .errno_to_dlerror_bytes = find("__libc_dlerror_result") - find("errno")};
  if (agent_path.size() >= constants.agent_path.size()) {
    fail("the path of the agent, {}, is longer than {} bytes", agent_path,
         constants.agent_path.size() - 1);
  }
  agent_path.copy(constants.agent_path.data(), agent_path.size());
  return constants;
}

}  // namespace

AgentLoader::AgentLoader(int32_t pid, const std::string& agent_path) : pid_(pid), memory_(pid) {
  place_stub(agent_path);
}

void AgentLoader::place_stub(const std::string& agent_path) {
  const std::string program_path = read_program_link(pid_);
  // Those that are never unloaded, in a fixed order, so that every sonde picks the same places.
  std::array<std::optional<RemoteObject>, 4> lasting;
  auto& [libc, program, loader, next_library] = lasting;
  for (const MemoryMapping& mapping : read_mappings(pid_)) {
    const uint64_t start = mapping.range.begin.value;
    const auto object = starts_object(mapping) ? RemoteObject::at(memory_, start) : std::nullopt;
    if (!object) continue;
    const std::string_view name = base_name(mapping.path);
    if (name.starts_with("ld-linux")) {
      loader = object;
      loader->spare_data = {};  // its first allocations are there
      continue;
    }
    if (name.starts_with("libsonde-")) continue;
    // The last is that of the first namespace, since libraries are mapped downwards.
    if (name.starts_with("libc.so") || name.starts_with("libc-2.")) libc = object;
    if (name.starts_with("libstdc++.so")) next_library = object;
    if (mapping.path == program_path && !program) program = object, program_start_ = start;
    candidates_[start] = {*object};
  }
  if (!libc || !loader) {
    fail(
        "it is not an {} program that is dynamically linked with glibc, so it cannot load the "
        "agent",
        arch_name(kHostArch));
  }
  StubConstants constants = find_constants(memory_, *libc, agent_path);
  const size_t code_bytes = borrowing_stub_code(constants).size();
  for (const std::optional<RemoteObject>& object : lasting) {
    if (!object) continue;
    if (stub_address_ == 0 && object->spare_code.size() >= code_bytes) {
      stub_address_ = object->spare_code.begin;
    }
    if (mailbox_address_ == 0 && object->spare_data.size() >= sizeof(Mailbox)) {
      mailbox_address_ = object->spare_data.begin;
    }
  }
  if (stub_address_ == 0 || mailbox_address_ == 0) {
    fail("neither it nor its libc has the few spare bytes that loading the agent takes");
  }
  constants.mailbox = mailbox_address_;
  const std::string code = borrowing_stub_code(constants);
  if (!memory_.write_bytes(stub_address_, code.data(), code.size())) {
    fail("the kernel does not let its code be changed: {}", errno_text());
  }
}

uint64_t AgentLoader::target_address(size_t function_index) const {
  return mailbox_address_ + offsetof(Mailbox, targets) + function_index * sizeof(uint64_t);
}

uint64_t AgentLoader::stub_entry(size_t function_index) const {
  return stub_address_ + function_index * kStubEntryBytes;
}

void AgentLoader::request(int64_t channel_id) {
  // Not the targets: a sonde that was killed may have left slots that lead through them.
  const Mailbox fresh{.channel_id = channel_id};
  memory_.write_bytes(mailbox_address_, &fresh, offsetof(Mailbox, targets));
  memory_.write(mailbox_address_, Mailbox::State::kRequested);
  poll_count_ = 0;
}

void AgentLoader::borrow_slots(Candidate& candidate) {
  if (!candidate.slots) candidate.slots = candidate.object.find_borrowable_slots(memory_);
  for (const auto& [address, index, own_definition] : *candidate.slots) {
    const auto value = memory_.read<uint64_t>(address);
    auto target = memory_.read<uint64_t>(target_address(index));
    const bool is_unbound = candidate.object.extent.contains(value) && value != own_definition;
    if (value != stub_entry(index)) {
      if (value == 0 || is_unbound) continue;
      if (target == 0) memory_.write(target_address(index), target = value);
      if (value != target || !memory_.write(address, stub_entry(index))) continue;
    }
    borrowed_[address] = index;
  }
}

std::optional<Mailbox::Result> AgentLoader::poll() {
  const auto state = memory_.read<Mailbox::State>(mailbox_address_);
  if (state == Mailbox::State::kDone) {
    withdraw();
    return memory_.read<Mailbox::Result>(mailbox_address_ + offsetof(Mailbox, result));
  }
  if (state != Mailbox::State::kRequested) return std::nullopt;
  std::erase_if(candidates_,
                [&](const auto& entry) { return memory_.read<uint8_t>(entry.first) != ELFMAG0; });
  for (auto& [start, candidate] : candidates_) {
    if (start == program_start_ || poll_count_ >= kPollsBeforeLibraries) borrow_slots(candidate);
  }
  ++poll_count_;
  return std::nullopt;
}

void AgentLoader::withdraw() {
  if (memory_.read<Mailbox::State>(mailbox_address_) == Mailbox::State::kRequested) {
    memory_.write(mailbox_address_, Mailbox::State::kIdle);
  }
  for (const auto& [address, index] : std::exchange(borrowed_, {})) {
    if (memory_.read<uint64_t>(address) != stub_entry(index)) continue;
    memory_.write(address, memory_.read<uint64_t>(target_address(index)));
  }
}

bool AgentLoader::has_begun() const {
  return memory_.read<Mailbox::State>(mailbox_address_) != Mailbox::State::kIdle;
}

bool AgentLoader::has_same_memory() const {
  char byte = 0;
  return memory_.read_bytes(mailbox_address_, &byte, 1);
}

std::string AgentLoader::describe(Mailbox::Result result) const {
  using enum Mailbox::Result;
  switch (result) {
    case kRecordedAlready: return "another sonde is recording its heap, or has launched it";
    case kStillBusy: return "one of its threads is still in the agent of an earlier recording";
    case kNoChannel:
      return "it cannot open sonde's shared memory, or has the agent of another release of sonde";
    case kNoMemory: return "it has no memory left for the agent. See `ulimit -v` and `ulimit -d`";
    case kOwnAllocator:
      return "its allocator is linked into the program, whose calls of it cannot be intercepted";
    case kSanitizer: return "it runs under a sanitizer, which has its heap";
    default: break;
  }
  const auto address = memory_.read<uint64_t>(mailbox_address_ + offsetof(Mailbox, error_address));
  return "it could not load the agent: " + (address == 0
                                                ? "it can get no memory, or no thread"
                                                : printable(memory_.read_text(address, 512)));
}

}  // namespace sonde
