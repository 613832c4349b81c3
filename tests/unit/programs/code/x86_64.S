/* One function for each case of test_plan.c and test_origin.c. */
#include "macros.inc"
	.intel_syntax noprefix

.macro save reg
	push \reg
	.cfi_adjust_cfa_offset 8
.endm

.macro restore reg
	pop \reg
	.cfi_adjust_cfa_offset -8
.endm

function past_endbr
	endbr64
	save rbx
	restore rbx
	ret
done past_endbr

function on_the_branch
	test rdi, rdi
	je 1f
	mov eax, [rdi]
1:	ret
done on_the_branch

function argument_moved
	sub rsp, 24
	.cfi_adjust_cfa_offset 24
	mov r10, rdi
	mov [rsp + 8], rsi
	mov edi, 96
	call elsewhere@PLT
	add rsp, 24
	.cfi_adjust_cfa_offset -24
	ret
done argument_moved

function argument_lost
	mov eax, edi
	xor edi, edi
	jmp elsewhere@PLT
done argument_lost

function may_fault
	mov rax, [rdi]
	jmp elsewhere@PLT
done may_fault

function stores_to_caller
	mov [rsp + 8], rdi
	jmp elsewhere@PLT
done stores_to_caller

function loops_back
	endbr64
1:	dec esi
	jne 1b
	ret
done loops_back

function cold_loops_back
	endbr64
.Lagain:
	test esi, esi
	jne .Lcold_loop
	ret
done cold_loops_back

function table_loops_back
	lea rcx, [rip + .Lloop_table]
.Ldispatch:
	and esi, 1
	jmp 1f
1:	movsxd rax, dword ptr [rcx + rsi * 4]
	inc esi
	add rax, rcx
	jmp rax
.Lleave:
	ret
done table_loops_back

function locked
	lock inc dword ptr [rdi]
	ret
done locked

function refused
	int3
done refused

function never_returns
	save rax
	call abort@PLT
done never_returns

function has_cold_exit
	save rbx
	test edi, edi
	js .Lcold_exit
	restore rbx
	ret
done has_cold_exit

function cold_case
	save rbx
	lea rcx, [rip + .Lcold_table]
	movsxd rax, dword ptr [rcx + rdi * 4]
	add rax, rcx
	notrack jmp rax
.Lhot_case:
	restore rbx
	ret
done cold_case

function tail_calls
	test edi, edi
	jne .Lhelper
	jmp calloc@PLT
done tail_calls

function through_plt
	jmp past_endbr@PLT
done through_plt

function into_allocator
	jmp .Lmalloc
done into_allocator

function malloc
.Lmalloc:
	ret
done malloc

function virtual_tail
	mov rax, [rdi]
	jmp [rax + 8]
done virtual_tail

function guarded
	sub rsp, 24
	.cfi_adjust_cfa_offset 24
	mov eax, [rdi]
	mov rcx, [rsp + 8]
	sub rcx, fs:0x28
	jne 1f
	add rsp, 24
	.cfi_adjust_cfa_offset -24
	ret
	.cfi_adjust_cfa_offset 24
1:	call __stack_chk_fail@PLT
done guarded

function constructs
	save rbx
	call malloc@PLT
	test rax, rax
	je 1f
	mov edx, 1
	mov [rax], rdx
1:	restore rbx
	ret
done constructs

function links_to_parent
	save rbx
	call malloc@PLT
	test rax, rax
	je 1f
	mov [rbx], rax
1:	restore rbx
	ret
done links_to_parent

function result_set_late
	save rbx
	jmp 1f
	.p2align 4
1:	mov eax, ebx
	restore rbx
	ret
done result_set_late

function undecodable
	endbr64
	save rbx
	.byte 0x06, 0x48, 0xb8, 0xc3, 0xc3
	restore rbx
	ret
done undecodable

function hidden_loop
	endbr64
1:	save rbx
	restore rbx
	.byte 0x06
	jmp 1b
done hidden_loop

function retpoline
	call 1f
2:	pause
	jmp 2b
1:	mov [rsp], rdi
	ret
done retpoline

function caller
	save rbx
	call elsewhere@PLT
	mov rbx, rax
	test rax, rax
	je 1f
	call calloc@PLT
	mov eax, 1
	jmp 1f
1:	call rbx
	restore rbx
	jmp elsewhere@PLT
done caller

function copy_kept
	mov rbx, rdi
	mov rdi, [rdi + 8]
	mov r12, rsi
	mov eax, [rdi + 16]
	ret
done copy_kept

function left_over
	save rbx
	mov rbx, rdi
	call elsewhere@PLT
	mov ecx, [rax]
	restore rbx
	ret
done left_over

function overwritten
	mov rax, [rbx + 8]
	mov rbx, rsi
	mov ecx, [rax]
	ret
done overwritten

function spilled
	sub rsp, 24
	.cfi_adjust_cfa_offset 24
	mov [rsp], rdi
	mov rax, [rdi + 8]
	mov [rsp + 8], rax
	call elsewhere@PLT
	mov rax, [rsp + 8]
	mov ecx, [rax]
	ud2
done spilled

function slot_given_away
	sub rsp, 24
	.cfi_adjust_cfa_offset 24
	mov [rsp + 8], rbx
	lea rdi, [rsp + 8]
	call elsewhere@PLT
	mov rax, [rsp + 8]
	mov ecx, [rax]
	ud2
done slot_given_away

function two_ways
	test edx, edx
	je 1f
	mov rax, [rdi]
	jmp 2f
1:	mov rax, [rsi]
2:	mov ecx, [rax]
	ret
done two_ways

function next_node
	mov rax, [rdi + 8]
1:	mov ecx, [rax]
	mov rax, [rax + 16]
	test rax, rax
	jne 1b
	ret
done next_node

function after_abort
	mov rax, [rdi]
	test esi, esi
	jne 1f
	call abort@PLT
1:	mov ecx, [rax]
	ret
done after_abort

function in_cold_part
	mov r8, [rdi]
	test esi, esi
	jne .Lcold_fault
.Lrejoin:
	ret
done in_cold_part

function named_cold
	mov r8, [rdi]
	test esi, esi
	jne named_cold.cold
	ret
done named_cold

function divides
	mov ecx, [rdi + 4]
	xor edx, edx
	div ecx
	ret
done divides

function virtual_call
	save rbx
	mov rbx, rdi
	mov rax, [rdi]
	lea rsi, [rbx + 40]
	call [rax + 8]
	restore rbx
	ret
done virtual_call

function from_global
	mov rax, [rip + .Lvariable]
	mov ecx, [rax + 4]
	ret
done from_global

part .Lhelper
	mov eax, 2
	ret
	.cfi_endproc

part .Lcold_loop
	dec esi
	jmp .Lagain
	.cfi_endproc

part .Lcold_exit
	.cfi_def_cfa_offset 16
	mov eax, -1
	restore rbx
	rep ret
	.cfi_endproc

part .Lcold_cases
	.cfi_def_cfa_offset 16
	ud2
.Lcold_case:
	restore rbx
	jmp elsewhere@PLT
	.cfi_endproc

part .Lcold_fault
	mov ecx, [r8]
	jmp .Lrejoin
	.cfi_endproc

	.type named_cold.cold, @function
part named_cold.cold
	mov ecx, [r8]
	ret
done named_cold.cold

	.section .rodata
.Lloop_table:
	.long .Ldispatch - .Lloop_table, .Lleave - .Lloop_table, 0
.Lcold_table:
	.long .Lhot_case - .Lcold_table, .Lcold_case - .Lcold_table, 0

	.data
.Lvariable:
	.quad 0
