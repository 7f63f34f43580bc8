/* The part of the HTML report that is the same on every page. */

	.section .rodata
	.globl page_head
page_head:
	.incbin "user/view/html/page.html"
	.byte 0

	.section .note.GNU-stack, "", %progbits
