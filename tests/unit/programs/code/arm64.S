/* One function for each case of test_plan.c and test_origin.c. */
#include "macros.inc"

.macro enter
	stp x29, x30, [sp, -32]!
	.cfi_def_cfa_offset 32
	mov x29, sp
.endm

.macro leave
	ldp x29, x30, [sp], 32
	.cfi_def_cfa_offset 0
.endm

function past_prologue
	paciasp
	enter
	str x19, [sp, 16]
	mov x19, x0
	mov x0, 96
	bl elsewhere
	ldr x19, [sp, 16]
	leave
	autiasp
	ret
done past_prologue

function on_the_branch
	bti c
	cmp x0, 1
	b.eq 1f
	ldr w0, [x0]
1:	ret
done on_the_branch

function link_lost
	enter
	mov x30, x1
	bl elsewhere
	leave
	ret
done link_lost

function may_fault
	ldr x1, [x0]
	b elsewhere
done may_fault

function exclusive
1:	ldxr w1, [x0]
	add w1, w1, 1
	stxr w2, w1, [x0]
	cbnz w2, 1b
	ret
done exclusive

function signed_return
	paciasp
	enter
	bl elsewhere
	leave
	retaa
done signed_return

function through_plt
	b on_the_branch
done through_plt

function virtual_tail
	ldr x1, [x0]
	br x1
done virtual_tail

function switches
	adr x1, .Ltable
	ldrb w1, [x1, w0, uxtw]
	adr x2, .Lcases
	add x1, x2, w1, sxtb 2
	br x1
.Lcases:
	ret
	b elsewhere
done switches

function caller
	enter
	bl elsewhere
	mov x19, x0
	cbz x0, 1f
	bl calloc
1:	add x0, x19, 1
	leave
	ret
done caller

function pair
	mov x19, x0
	ldp x0, x1, [x0, 16]
	ldr w2, [x1, 4]
	ret
done pair

function stepping
	ldr x1, [x0, 8]!
	ldr x2, [x1], 16
	ldr w3, [x2]
	ret
done stepping

function atomic
	ldr x1, [x0, 24]
	mov w2, 1
	ldaddal w2, w2, [x1]
	ret
done atomic

function selects
	cmp w2, 0
	csel x3, x0, x1, eq
	ldr w4, [x3]
	ret
done selects

	.section .rodata
.Ltable:
	.byte 0, 1
