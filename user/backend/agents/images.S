/* The agents' files. */

	.section .rodata
	.macro carry name, file
	.globl \name, \name\()_end
\name:
	.incbin "\file"
\name\()_end:
	.endm

	carry java_agent, agents/java.so
	carry java_weaver, java/funcstat-weaver.jar
	carry python_agent, agents/python.so
	carry python_entry_code, agents/python-entry.bin

	.section .note.GNU-stack, "", %progbits
