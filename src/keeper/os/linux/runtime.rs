//! What a C library would give the keeper: an entry point, memory, and the memory functions.

use core::alloc::{GlobalAlloc, Layout};
use core::arch::naked_asm;
use core::ffi::{c_char, c_int};
use core::ptr::null_mut;

use proctree_keeper::os::retry;
use proctree_keeper::root::Strings;
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

// SAFETY: no C library is linked, so this is the only `_start`. It passes the kernel's stack
// pointer, which is 16-byte aligned, to a function that does not return.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn _start() -> ! {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("xor ebp, ebp", "mov rdi, rsp", "call {}", sym enter);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x29, xzr", "mov x0, sp", "bl {}", sym enter);
}

unsafe extern "C" fn enter(stack: *const usize) -> ! {
    // SAFETY: the kernel puts there the number of arguments, then the arguments and the
    // environment, each ended by a null (System V ABI, "Process Initialization").
    let (arguments, environment) = unsafe {
        (
            Strings::new(stack.add(1).cast()),
            Strings::new(stack.add(*stack + 2).cast()),
        )
    };
    crate::run(arguments, environment)
}

/// One mapping for each allocation. The keeper has only a few vectors, and this way the memory
/// of a listing goes back to the system when it is dropped. It waits out a shortage, since a
/// keeper that gave up would lose its tree.
struct Mappings;

#[global_allocator]
static MAPPINGS: Mappings = Mappings;

const PAGE: usize = 4096;

// SAFETY: each block is a private mapping of its own, of at least the size that was asked for,
// and aligned to a page, which is more than any type here needs.
unsafe impl GlobalAlloc for Mappings {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let block = retry(|| unsafe {
            mm::mmap_anonymous(null_mut(), layout.size(), access, MapFlags::PRIVATE)
        });
        block.unwrap_or(null_mut()).cast()
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives back a block of this size, which is a whole mapping.
        let _ = unsafe { mm::munmap(block.cast(), layout.size()) };
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.size().div_ceil(PAGE) == size.div_ceil(PAGE) {
            return block;
        }
        // SAFETY: as for `dealloc`; the caller uses only the address that is returned.
        let block = retry(|| unsafe {
            mm::mremap(block.cast(), layout.size(), size, MremapFlags::MAYMOVE)
        });
        block.unwrap_or(null_mut()).cast()
    }
}

// The compiler emits calls to the functions below. Their accesses are volatile, or it would
// turn each loop into a call to the function that holds it.

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    type Word = [u8; 8];
    let forward = to.cast_const() <= from;
    let mut done = 0;
    while done < count {
        let step = if count - done >= size_of::<Word>() {
            size_of::<Word>()
        } else {
            1
        };
        let at = if forward { done } else { count - done - step };
        // SAFETY: the caller gives two ranges of `count` bytes, and `at + step` is within them.
        // This direction reads each byte before it is overwritten.
        unsafe {
            match step {
                1 => to.add(at).write_volatile(from.add(at).read_volatile()),
                _ => to
                    .add(at)
                    .cast::<Word>()
                    .write(from.add(at).cast::<Word>().read()),
            }
        }
        done += step;
    }
    to
}

#[inline(never)]
#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    // SAFETY: the caller promises more than `memmove` needs.
    unsafe { core::hint::black_box(memmove as unsafe extern "C" fn(_, _, _) -> _)(to, from, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: c_int, count: usize) -> *mut u8 {
    for at in 0..count {
        // SAFETY: the caller gives a range of `count` bytes.
        unsafe { to.add(at).write_volatile(byte as u8) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, count: usize) -> c_int {
    for at in 0..count {
        // SAFETY: the caller gives two ranges of `count` bytes.
        let (left, right) =
            unsafe { (left.add(at).read_volatile(), right.add(at).read_volatile()) };
        if left != right {
            return c_int::from(left) - c_int::from(right);
        }
    }
    0
}

#[inline(never)]
#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, count: usize) -> c_int {
    // SAFETY: the two functions ask the same of their caller.
    unsafe {
        core::hint::black_box(memcmp as unsafe extern "C" fn(_, _, _) -> _)(left, right, count)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const c_char) -> usize {
    let mut length = 0;
    // SAFETY: the caller gives a C string, and no NUL came before this byte.
    while unsafe { text.add(length).read_volatile() } != 0 {
        length += 1;
    }
    length
}

// The precompiled `alloc` names these two. Nothing unwinds, so neither is ever called.

#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Resume() -> ! {
    proctree_keeper::os::exit(101)
}

/// The compiler's atomics on aarch64 come with a constructor that asks for the processor's features.
/// No constructor runs here, so they keep to the instructions that every such processor has.
#[cfg(target_arch = "aarch64")]
#[unsafe(no_mangle)]
extern "C" fn getauxval(_kind: usize) -> usize {
    0
}
