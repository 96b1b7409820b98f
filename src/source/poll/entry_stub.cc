#include "source/poll/entry_stub.h"

#include <elf.h>
#include <fmt/format.h>
#include <linux/rseq.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>

#include "source/poll/process_map.h"
#include "source/poll/processor.h"

namespace sonde {
namespace {

struct StubData {
  uint64_t mapped_bytes;
  uint64_t stack_bytes;
  uint64_t entry_address;
  int64_t code_id;
  EntryRequest request;
};

template <class T>
std::optional<T> read_struct(const EntryStub& stub, uint64_t address) {
  const std::string bytes = stub.read(address, sizeof(T));
  if (bytes.size() != sizeof(T)) return std::nullopt;
  return load_unaligned<T>(as_bytes(bytes).data());
}

}  // namespace

std::optional<EntryStub> EntryStub::open(int32_t pid) {
  EntryStub stub;
  stub.memory_ = UniqueFd(::open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC));
  // Another sonde would use the same bytes.
  if (!stub.memory_ || flock(stub.memory_.get(), LOCK_EX | LOCK_NB) != 0) return std::nullopt;
  stub.mappings_ = read_mappings(pid);
  const auto vdso = std::ranges::find(stub.mappings_, "[vdso]", &MemoryMapping::path);
  const auto header = vdso == stub.mappings_.end()
                          ? std::nullopt
                          : read_struct<Elf64_Ehdr>(stub, vdso->range.begin.value);
  errno = header ? ENOEXEC : ESRCH;
  if (!header || header->e_machine != elf_machine(kHostArch)) return std::nullopt;
  // At worst it covers some of the section headers, which nothing reads at run time.
  stub.address_ = vdso->range.end.value - entry_stub_code().size() - sizeof(StubData);
  if (stub.address_ < vdso->range.begin.value + header->e_shoff) return std::nullopt;
  return stub;
}

std::string EntryStub::read(uint64_t address, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(
      std::max<ssize_t>(pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address)), 0));
  return bytes;
}

bool EntryStub::write(uint64_t address, std::string_view bytes) const {
  return pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
         std::ssize(bytes);
}

bool EntryStub::has_room_below(uint64_t sp, size_t size) const {
  return end_of_stack_at(sp) != 0 && find_mapping(mappings_, {sp})->range.contains({sp - size});
}

// A thread's stack has a guard below it. Any other is part of some larger memory.
uint64_t EntryStub::end_of_stack_at(uint64_t sp) const {
  const MemoryMapping* stack = find_mapping(mappings_, {sp});
  const MemoryMapping* below = stack ? find_mapping(mappings_, stack->range.begin - 1) : nullptr;
  const bool is_whole_mapping = stack && (stack->path == "[stack]" || (below && !below->readable));
  return is_whole_mapping ? stack->range.end.value : 0;
}

// The kernel restarts an rseq only if it finds the thread inside the rseq.
bool EntryStub::is_in_restartable_sequence(int32_t tid, uint64_t pc) const {
  __ptrace_rseq_configuration area{};
  if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof area, &area) <= 0) return false;
  const auto current =
      read_struct<uint64_t>(*this, area.rseq_abi_pointer + offsetof(rseq, rseq_cs));
  const auto sequence = current && *current ? read_struct<rseq_cs>(*this, *current) : std::nullopt;
  return sequence && pc - sequence->start_ip < sequence->post_commit_offset;
}

Diversion EntryStub::divert(int32_t tid, const AgentPlace& agent, uint64_t signals_to_block) const {
  host::EntryRegisters registers{};
  const Diversion stop = read_stopped_thread(tid, *this, registers);
  if (stop != Diversion::kDone) return stop;
  const uint64_t pc = registers[host::kEntryPcIndex];
  const uint64_t stack_end = end_of_stack_at(registers[host::kEntrySpIndex]);
  uint64_t mask = 0;
  if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0 || (mask & kTickSignalBit) ||
      pc - address_ < entry_stub_code().size() || is_in_restartable_sequence(tid, pc) ||
      !save_what_calls_destroy(tid, *this, mask, registers)) {
    return Diversion::kNotNow;
  }
  StubData data{kEntryStackBytes + (agent.code_id < 0 ? 0 : agent.memory_bytes),
                kEntryStackBytes,
                agent.entry_address,
                agent.code_id,
                {registers, mask, stack_end, static_cast<uint32_t>(agent.channel_id)}};
  EntryRequest& request = data.request;
  request.syscall_site_count = std::min(agent.syscall_sites.size(), request.syscall_sites.size());
  std::copy_n(agent.syscall_sites.begin(), request.syscall_site_count,
              request.syscall_sites.begin());
  std::string bytes(entry_stub_code());
  bytes.append(reinterpret_cast<const char*>(&data), sizeof data);
  // In this order: the stub puts the mask back.
  if (!write(address_, bytes) || !move_stopped_thread(tid, address_)) return Diversion::kNotNow;
  mask |= signals_to_block & ~kTickSignalBit;
  ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
  return Diversion::kDone;
}

}  // namespace sonde
