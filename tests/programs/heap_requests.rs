// Issues client requests as gungraun does, and allocates through Rust's default allocator.
use std::arch::asm;
use std::hint::black_box;

#[inline(always)]
fn request(default: usize, code: usize, argument: usize) -> usize {
    let words = [code, argument, 0, 0, 0, 0];
    let result;
    unsafe {
        asm!("rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
             in("rax") words.as_ptr(), inlateout("rdx") default => result,
             options(nostack, preserves_flags));
    }
    result
}

#[repr(align(256))]
struct Aligned(#[allow(dead_code)] [u8; 512]);

#[no_mangle]
#[inline(never)]
fn events() {
    for _ in 0..black_box(40) {
        request(0, 0x4448_0000, 7);
    }
}

#[no_mangle]
#[inline(never)]
fn blocks() {
    let mut growing = black_box(Vec::<u8>::with_capacity(1000));
    growing.reserve_exact(5000);
    black_box(growing);
    black_box(vec![0u8; 300]);
    black_box(Box::leak(Box::new(Aligned([1; 512]))));
}

fn main() {
    events();
    blocks();
    assert_eq!(request(17, 0x1001, 0), 17);
}
