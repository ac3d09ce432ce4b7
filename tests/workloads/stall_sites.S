/* Code that is never run: the tests put samples on its labels. */
	.intel_syntax noprefix
	.globl main
	.type main, @function
main:	.cfi_startproc
at_load:
	mov rax, [rbx + 8]
at_store:
	lock add [rbx], eax
at_syscall:
	syscall
at_call:
	call puts@PLT
at_return:
	cmp edx, 31
	jg main.cold
at_hot:
	mov eax, [rbx]
at_join:
	lea rsi, [rip + at_table]
	movsxd rdx, dword ptr [rsi + rdi * 4]
	add rdx, rsi
at_dispatch:
	jmp rdx
at_first_case:
	mov eax, [rbx + 16]
at_second_case:
	mov rax, rbx
at_third_case:
	mov rax, [rax]
at_repeat:
	rep stosb
	ret
	.cfi_endproc
	.size main, . - main

	.type main.cold, @function
main.cold:
	.cfi_startproc
	mov rax, [rbx]
	jmp at_join
	.cfi_endproc
	.size main.cold, . - main.cold

	.section .rodata
at_table:	.long at_first_case - at_table, at_second_case - at_table, at_third_case - at_table
	.section .note.GNU-stack, "", @progbits
