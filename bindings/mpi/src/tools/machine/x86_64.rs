//! Jumps, which leave the registers and the stack as they are.

use std::arch::naked_asm;

use crate::abi::Abi;

pub const THUNKS: usize = 16384;
const THUNK_BYTES: usize = 16;

/// Defines a symbol, which jumps through one of the two slots of the `FUNCTION` in scope.
#[doc(hidden)]
#[macro_export]
macro_rules! export_symbol {
    ($name:expr, $slot:literal, $parameters:tt $returns:ty) => {
        const _: () = {
            // The compiler makes no tail call with arguments on the stack, and most calls have some.
            // SAFETY: whatever is in the slot takes the function's arguments, and no call keeps r11.
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            extern "C" fn symbol() {
                ::std::arch::naked_asm!(
                    "lea r11, [rip + {function}]",
                    "jmp qword ptr [r11 + {offset}]",
                    function = sym FUNCTION,
                    offset = const $slot * 8,
                )
            }
        };
    };
}

/// What the slots hold until the first call.
pub const fn unopened<A: Abi>() -> *const () {
    // SAFETY: it restores every register that holds an argument, and seven words keep the stack
    // aligned for the call. A symbol has put its function in r11.
    #[unsafe(naked)]
    extern "C" fn detour<A: Abi>() {
        naked_asm!(
            "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
            "mov rdi, r11",
            "call {first_call}",
            "mov r11, rax",
            "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
            "jmp r11",
            first_call = sym crate::tools::first_call::<A>,
        )
    }
    detour::<A> as _
}

pub fn thunk(index: usize, _returns_double: bool) -> *const () {
    // SAFETY: each piece is 16 bytes, and is entered only once its target has been set.
    #[unsafe(naked)]
    extern "C" fn stock() {
        naked_asm!(
            ".set .Lringway_target, 0",
            ".rept {thunks}",
            "movq {targets}+.Lringway_target+8(%rip), %xmm0",
            "jmp *{targets}+.Lringway_target(%rip)",
            "ud2",
            ".set .Lringway_target, .Lringway_target+16",
            ".endr",
            thunks = const THUNKS,
            targets = sym super::TARGETS,
            options(att_syntax),
        )
    }
    (stock as *const ()).wrapping_byte_add(index * THUNK_BYTES)
}

/// A steady count, at a rate that the caller must measure.
#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}
