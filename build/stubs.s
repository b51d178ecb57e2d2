# `stub NAME, IS_XGBOOST` defines a function that jumps through a slot. At first the slot leads to
# `bind`, and after that to the library's own function. See src/native/bind.rs.

.macro stub name, is_xgboost
    .text
    .globl \name
    .hidden \name
\name:
    jmp *.Lslot\@(%rip)
.Lunbound\@:
    lea .Lslot\@(%rip), %r11
    jmp bind

    .data
    .balign 8
.Lslot\@:
    .quad .Lunbound\@, .Lname\@
    .byte \is_xgboost
.Lname\@:
    .asciz "\name"
.endm

    .section .note.GNU-stack, "", @progbits

# Calls `cb_bind` on the slot in r11, and goes on to the function with the caller's arguments.
    .text
bind:
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    push %\register
    .endr
    # Eight vector registers, and eight bytes that align the stack.
    sub $136, %rsp
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    movaps %xmm\index, 16*\index(%rsp)
    .endr
    mov %r11, %rdi
    call cb_bind@PLT
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    movaps 16*\index(%rsp), %xmm\index
    .endr
    add $136, %rsp
    .irp register, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .endr
    jmp *%rax

