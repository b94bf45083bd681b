/* A ROM for `with_avx512`: the program's file, then code that enters long mode, loads its segments, and
 * answers the few system calls that a static C program needs. */
#define ROM 0xf0000 /* where its last 64 KiB also appear */
#define TABLES 0x1000  /* six pages */
#define STACK 0x3ff000 /* zeros: no arguments, no environment */
#define ROM_BYTES 0x200000
#define BREAK 0x7000 /* holds the end of the heap */
#define HEAP 0x4000000
#define AT(label) (ROM + label - start)
#define PROGRAM_OUTPUT 0xe9

/* Sets the program's output apart from the emulator's: a form feed, and the character in %al. */
.macro mark
    mov %al, %ah
    mov $12, %al
    out %al, $PROGRAM_OUTPUT
    mov %ah, %al
    out %al, $PROGRAM_OUTPUT
.endm

    .incbin "program"
    .org ROM_BYTES - 0x10000

    .code16
start:
    lgdtl %cs:descriptors - start
    movl $TABLES + 0x1003, TABLES
    .irp gib, 0, 1, 2, 3
    movl $TABLES + 0x2003 + \gib * 0x1000, TABLES + 0x1000 + \gib * 8
    .endr
    mov $TABLES + 0x2000, %di
    mov $0x83, %eax                    /* 4 GiB in pages of 2 MiB, each at its own address */
1:  mov %eax, (%di)
    add $8, %di
    add $0x200000, %eax
    jnc 1b
    mov $TABLES, %eax
    mov %eax, %cr3
    mov $0x40620, %eax                 /* OSXSAVE, OSXMMEXCPT, OSFXSR, PAE */
    mov %eax, %cr4
    mov $0xc0000080, %ecx              /* EFER: long mode, syscall */
    mov $0x101, %eax
    xor %edx, %edx
    wrmsr
    mov $0x80000023, %eax              /* paging, protection, the FPU */
    mov %eax, %cr0
    ljmpl $8, $AT(long_mode)

    .code64
long_mode:
    mov $STACK, %esp
    xor %ecx, %ecx
    mov $0xe7, %eax                    /* XCR0: x87, SSE, AVX and the three parts of AVX-512 */
    xsetbv
    mov $0xc0000082, %ecx              /* LSTAR */
    mov $AT(system_call), %eax
    wrmsr
    mov $-ROM_BYTES, %ebp              /* the program's file */
    movzwl 56(%rbp), %edx              /* e_phnum */
    mov 32(%rbp), %rbx                 /* e_phoff */
1:  cmpl $1, (%rbp, %rbx)              /* PT_LOAD */
    jne 2f
    mov 8(%rbp, %rbx), %rsi
    add %rbp, %rsi
    mov 16(%rbp, %rbx), %rdi
    mov 32(%rbp, %rbx), %rcx
    rep movsb
2:  add $56, %rbx
    dec %edx
    jnz 1b
    movq $HEAP, BREAK
    movq $25, STACK + 24               /* AT_RANDOM */
    movq $ROM, STACK + 32
    mov $'-', %al
    mark
    jmp *24(%rbp)                      /* e_entry */

system_call:
    lea -128(%rsp), %rsp               /* past the red zone */
    push %rcx
    push %rdx
    push %rsi
    cmp $1, %eax
    je write
    cmp $10, %eax                      /* mprotect */
    je succeed
    cmp $12, %eax
    je brk
    cmp $158, %eax
    je set_thread_pointer
    cmp $234, %eax                     /* tgkill, from abort */
    je exit_group
    cmp $231, %eax
    je exit_group
    mov $-38, %rax                     /* ENOSYS */
return:
    pop %rsi
    pop %rdx
    pop %rcx
    lea 128(%rsp), %rsp
    jmp *%rcx

write:
    mov %rdx, %rax
    mov %rdx, %rcx
    mov $PROGRAM_OUTPUT, %dx
    rep outsb
    jmp return
brk:
    mov BREAK, %rax
    test %rdi, %rdi
    cmovnz %rdi, %rax
    mov %rax, BREAK
    jmp return
set_thread_pointer:
    mov $0xc0000100, %ecx              /* FS_BASE */
    mov %esi, %eax
    xor %edx, %edx
    wrmsr
succeed:
    xor %eax, %eax
    jmp return
exit_group:
    cmp $1, %edi
    mov $'1', %al
    sbb $0, %al
    mark
    ud2                                /* with no handler, this stops the machine */

descriptors:
    .word 15
    .long AT(descriptors)
    .word 0
    .quad 0x00209b0000000000           /* 64-bit code */

    .code16
    .org ROM_BYTES - 16                     /* where the processor starts */
    ljmp $ROM >> 4, $0
    .org ROM_BYTES
