#include "source/poll/entry_stub.h"

#include <elf.h>
#include <fmt/format.h>
#include <linux/rseq.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include <algorithm>

#include "source/poll/process_map.h"

#ifdef __x86_64__

// A StubData follows it. It uses none of the thread's own stack, which may have no room.
asm(R"(
    .pushsection .rodata
    .balign 8
    .hidden sonde_stub_begin, sonde_stub_end
sonde_stub_begin:
    xor %edi, %edi                    # mmap: a stack, and room for the agent above it
    mov .Lmapped_bytes(%rip), %rsi
    mov $3, %edx
    mov $0x4022, %r10d
    or $-1, %r8
    xor %r9d, %r9d
    mov $9, %eax
    syscall
    test %rax, %rax
    js .Lgive_up
    mov %rax, %rbx
    add .Lstack_bytes(%rip), %rax
    mov %rax, %rsp
    mov .Lentry(%rip), %rbp
    mov .Lcode_id(%rip), %rdi
    test %rdi, %rdi
    js .Lenter
    mov %rsp, %rsi                    # shmat: read-only, executable, over what is there
    mov $0xd000, %edx
    mov $30, %eax
    syscall
    test %rax, %rax
    js .Lgive_up
    add %rax, %rbp
.Lenter:
    lea .Lrequest(%rip), %rdi
    mov %rbx, %rsi
    cld
    call *%rbp
.Lgive_up:
    lea .Lrequest+136(%rip), %rsp     # nothing after this changes the flags
    popfq
    mov .Lrequest+120(%rip), %rsp
    mov $2, %edi                      # rt_sigprocmask: SIG_SETMASK
    lea .Lrequest+144(%rip), %rsi
    mov $0, %edx
    mov $8, %r10d
    mov $14, %eax
    syscall
    .set .Loffset, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    mov .Lrequest+.Loffset(%rip), %\register
    .set .Loffset, .Loffset + 8
    .endr
    jmp *.Lrequest+128(%rip)
    .balign 8
sonde_stub_end:
    .set .Lmapped_bytes, sonde_stub_end
    .set .Lstack_bytes, sonde_stub_end + 8
    .set .Lentry, sonde_stub_end + 16
    .set .Lcode_id, sonde_stub_end + 24
    .set .Lrequest, sonde_stub_end + 32
    .popsection
)");
extern "C" const char sonde_stub_begin[], sonde_stub_end[];

namespace sonde {
namespace {

struct StubData {
  uint64_t mapped_bytes;
  uint64_t stack_bytes;
  uint64_t entry_address;
  int64_t code_id;
  EntryRequest request;
};

std::string_view stub_code() { return {&sonde_stub_begin[0], &sonde_stub_end[0]}; }

template <class T>
std::optional<T> read_struct(const EntryStub& stub, uint64_t address) {
  const std::string bytes = stub.read(address, sizeof(T));
  if (bytes.size() != sizeof(T)) return std::nullopt;
  return load_unaligned<T>(as_bytes(bytes).data());
}

// An idle CPU ran the thread just before our stop, which then interrupted its system call. If that
// was a wait, it had only just begun, and can safely be restarted.
void restart_interrupted_wait(int32_t tid, user_regs_struct registers) {
  constexpr int64_t kRestartUnlessHandled = -514;
  if (static_cast<int64_t>(registers.rax) != -EINTR || registers.orig_rax == SYS_close) return;
  registers.rax = kRestartUnlessHandled;
  ptrace(PTRACE_SETREGS, tid, 0L, &registers);
}

}  // namespace

bool can_enter_threads() { return true; }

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
  if (!header || header->e_machine != EM_X86_64) return std::nullopt;
  // At worst it covers some of the section headers, which nothing reads at run time.
  stub.address_ = vdso->range.end.value - stub_code().size() - sizeof(StubData);
  if (stub.address_ < vdso->range.begin.value + header->e_shoff) return std::nullopt;
  return stub;
}

// A thread's stack has a guard below it. Any other is part of some larger memory.
uint64_t EntryStub::end_of_stack_at(uint64_t sp) const {
  const MemoryMapping* stack = find_mapping(mappings_, {sp});
  const MemoryMapping* below = stack ? find_mapping(mappings_, stack->range.begin - 1) : nullptr;
  const bool is_whole_mapping = stack && (stack->path == "[stack]" || (below && !below->readable));
  return is_whole_mapping ? stack->range.end.value : 0;
}

// The kernel restarts such a sequence only if it finds the thread inside it.
bool EntryStub::is_in_restartable_sequence(int32_t tid, uint64_t pc) const {
  __ptrace_rseq_configuration area{};
  if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof area, &area) <= 0) return false;
  const auto current =
      read_struct<uint64_t>(*this, area.rseq_abi_pointer + offsetof(rseq, rseq_cs));
  const auto sequence = current && *current ? read_struct<rseq_cs>(*this, *current) : std::nullopt;
  return sequence && pc - sequence->start_ip < sequence->post_commit_offset;
}

Diversion EntryStub::divert(int32_t tid, const AgentPlace& agent, uint64_t signals_to_block) const {
  constexpr uint64_t kCodeSegmentOf64Bits = 0x33;
  user_regs_struct now{};
  uint64_t mask = 0;
  if (ptrace(PTRACE_GETREGS, tid, 0L, &now) != 0) return Diversion::kNotNow;
  if (static_cast<int64_t>(now.orig_rax) >= 0) {
    restart_interrupted_wait(tid, now);
    return static_cast<int64_t>(now.rax) > 0 ? Diversion::kMetSystemCall : Diversion::kNotNow;
  }
  if (now.cs != kCodeSegmentOf64Bits || ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0 ||
      (mask & kTickSignalBit) || now.rip - address_ < stub_code().size() ||
      is_in_restartable_sequence(tid, now.rip)) {
    return Diversion::kNotNow;
  }
  StubData data{
      kEntryStackBytes + (agent.code_id < 0 ? 0 : agent.memory_bytes),
      kEntryStackBytes,
      agent.entry_address,
      agent.code_id,
      {{now.r8, now.r9, now.r10, now.r11, now.r12, now.r13, now.r14, now.r15, now.rdi, now.rsi,
        now.rbp, now.rbx, now.rdx, now.rax, now.rcx, now.rsp, now.rip, now.eflags},
       mask,
       end_of_stack_at(now.rsp),
       static_cast<uint32_t>(agent.channel_id)}};
  EntryRequest& request = data.request;
  request.syscall_site_count = std::min(agent.syscall_sites.size(), request.syscall_sites.size());
  std::copy_n(agent.syscall_sites.begin(), request.syscall_site_count,
              request.syscall_sites.begin());
  std::string bytes(stub_code());
  bytes.append(reinterpret_cast<const char*>(&data), sizeof data);
  if (pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address_)) !=
      std::ssize(bytes)) {
    return Diversion::kNotNow;
  }
  // In this order: the stub puts the mask back.
  now.rip = address_;
  if (ptrace(PTRACE_SETREGS, tid, 0L, &now) != 0) return Diversion::kNotNow;
  mask |= signals_to_block & ~kTickSignalBit;
  ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
  return Diversion::kDone;
}

}  // namespace sonde

#else

namespace sonde {

bool can_enter_threads() { return false; }
std::optional<EntryStub> EntryStub::open(int32_t /*pid*/) { return std::nullopt; }
Diversion EntryStub::divert(int32_t /*tid*/, const AgentPlace& /*agent*/,
                            uint64_t /*signals_to_block*/) const {
  return Diversion::kNotNow;
}

}  // namespace sonde

#endif

std::string sonde::EntryStub::read(uint64_t address, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(
      std::max<ssize_t>(pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address)), 0));
  return bytes;
}
