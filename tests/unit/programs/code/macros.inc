/* A part has call frame information but, once the file is stripped, no name. */
.macro part name
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro function name
	.globl \name
	.type \name, %function
	part \name
.endm

.macro done name
	.cfi_endproc
	.size \name, . - \name
.endm
