// source/heap/borrowing_stub.cc says what this does, and checks the offsets.
asm(R"(
  .pushsection .rodata
  .balign 8
  .globl sonde_borrowing_start, sonde_borrowing_end
sonde_borrowing_start:
  .irp index, 0, 1, 2, 3, 4, 5
  hint #34                           // bti c
  mov x17, #\index
  b 1f
  .endr
1:
  ldr x16, .Lconstants               // the mailbox
  ldaxr w9, [x16]                    // from kRequested to kRunning, in one thread
  cmp w9, #1
  b.ne .Lgo_on
  mov w9, #2
  stxr w10, w9, [x16]
  cbnz w10, 1b
  stp x29, x30, [sp, #-112]!
  mov x29, sp
  stp x0, x1, [sp, #16]
  stp x2, x17, [sp, #32]
  stp x19, x20, [sp, #48]
  stp x21, x22, [sp, #64]
  mov x9, #0xfffffffeffffffff        // all but the signal by which libc changes the user
  stp x23, x9, [sp, #80]
  adr x19, .Lconstants
  bl .Lswap_signal_mask

  mov x0, #0
  mov x1, #0x100000
  mov x2, #3                         // PROT_READ | PROT_WRITE
  mov x3, #0x22                      // MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK
  movk x3, #2, lsl #16
  mov x4, #-1
  mov x5, #0
  mov x8, #222                       // mmap
  svc #0
  tbnz x0, #63, .Lfailed
  mov x20, x0
  add sp, x0, #0x100000
  ldr x9, [x19, #32]
  blr x9                             // __errno_location
  mov x21, x0
  ldr w22, [x21]
  ldr x9, [x19, #64]                 // the program may be using what dlerror last returned
  ldr x23, [x21, x9]
  str xzr, [x21, x9]

  ldr x9, [x19, #56]
  ldrb w9, [x9]                      // __libc_single_threaded
  cbz w9, 2f
  bl .Lenter_agent
  b 4f
2:
  add x0, x29, #96
  mov x1, #0
  adr x2, .Lenter_agent
  ldr x9, [x19, #40]
  blr x9                             // pthread_create
  cbnz w0, 3f
  ldr x0, [x29, #96]
  ldr x9, [x19, #48]
  blr x9                             // pthread_detach
  b 4f
3:
  bl .Lsay_done
4:
  ldr x9, [x19, #64]
  str x23, [x21, x9]
  str w22, [x21]
  mov sp, x29
  mov x0, x20
  mov x1, #0x100000
  mov x8, #215                       // munmap
  svc #0
  b 5f
.Lfailed:
  bl .Lsay_done
5:
  bl .Lswap_signal_mask
  ldp x0, x1, [sp, #16]
  ldp x2, x17, [sp, #32]
  ldp x19, x20, [sp, #48]
  ldp x21, x22, [sp, #64]
  ldr x23, [sp, #80]
  ldp x29, x30, [sp], #112
  ldr x16, .Lconstants
.Lgo_on:
  add x16, x16, x17, lsl #3
  ldr x16, [x16, #24]
  br x16

.Lswap_signal_mask:                  // with the word in the frame
  mov x0, #2                         // SIG_SETMASK
  add x1, x29, #88
  mov x2, x1
  mov x3, #8
  mov x8, #135                       // rt_sigprocmask
  svc #0
  ret

.Lenter_agent:
  hint #34
  stp x29, x30, [sp, #-32]!
  mov x29, sp
  stp x19, x20, [sp, #16]
  adr x19, .Lconstants
  ldr x20, [x19]
  add x0, x19, #88
  mov x1, #2                         // RTLD_NOW
  ldr x9, [x19, #8]
  blr x9                             // dlopen
  cbz x0, 6f
  add x1, x19, #72
  ldr x9, [x19, #16]
  blr x9                             // dlsym
  cbz x0, 6f
  mov x9, x0
  mov x0, x20
  blr x9
  str w0, [x20, #4]
  b 7f
6:
  ldr x9, [x19, #24]
  blr x9                             // dlerror
  str x0, [x20, #16]
  ldr x9, [x19, #32]                 // the text is to outlive the thread
  blr x9
  ldr x9, [x19, #64]
  str xzr, [x0, x9]
7:
  ldp x19, x20, [sp, #16]
  ldp x29, x30, [sp], #32
.Lsay_done:
  ldr x9, .Lconstants
  mov w10, #3                        // kDone
  stlr w10, [x9]
  ret
  .balign 8
.Lconstants:
sonde_borrowing_end:
  .popsection
)");
