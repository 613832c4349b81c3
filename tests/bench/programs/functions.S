/* libsubject.so: functions that do nothing, with exactly the instructions that the rows name. */
	.intel_syntax noprefix

.macro function name, before=, body=, last=ret
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
	\before
	push rbx
	.cfi_adjust_cfa_offset 8
	\body
	pop rbx
	.cfi_adjust_cfa_offset -8
	\last
	.cfi_endproc
	.size \name, . - \name
.endm

	function thing_empty
	function thing_use
	function thing_init
	function thing_fini
	function thing_traced, endbr64
	function thing_endbr_init, endbr64
	function thing_endbr_fini, endbr64
	function thing_stepped, "mov rax, [rdi]"
	function thing_new, , "mov rax, rdi"
	function thing_make, , "mov rax, rdi; test rax, rax; je 1f; xor ecx, ecx; 1:"
	function thing_open, , "mov [rsi], rdi; xor eax, eax"
	function thing_close, , "xor eax, eax"
	function thing_poll, , "mov eax, esi"
	function thing_forward, , , "jmp labs@PLT"

.macro many number
	function many_\number
.endm

	.altmacro
	.set count, 0
	.rept 200
	many %count
	.set count, count + 1
	.endr

	.section .note.GNU-stack, "", @progbits
