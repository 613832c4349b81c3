/* Text files built into the program. mk/embed.mk tells make which object holds which. */
#pragma once

/* Defines `const char name[]`, with a final NUL. `path` is from the root of the repository. */
#define EMBED_TEXT(name, path)                                                                     \
	__asm__(".pushsection .rodata\n"                                                           \
		".global " #name "\n"                                                              \
		".hidden " #name "\n" #name ":\n"                                                  \
		".incbin \"" path "\"\n"                                                           \
		".byte 0\n"                                                                        \
		".popsection");                                                                    \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses) */
