/* The large constants are in a file with this one's path and ".bin". Where __FILE__ is not that path,
 * as under -ffile-prefix-map, define KILN_SOURCE_PATH. */
#ifndef KILN_SOURCE_PATH
#define KILN_SOURCE_PATH __FILE__
#endif

/* The name is global, since link-time optimisation may part it from its uses. */
#if defined(__APPLE__)
#define KILN_DATA_START(name) ".section __TEXT,__const\n.private_extern " name
#elif defined(_WIN32)
#define KILN_DATA_START(name) ".section .rdata,\"dr\""
#else
#define KILN_DATA_START(name) ".section .rodata\n.hidden " name
#endif

/* The path keeps its escapes, and .irp takes off its quotes so that ".bin" can follow. */
#define KILN_QUOTE(text) #text
#define KILN_INCLUDE(path) ".irp path, " KILN_QUOTE(path) "\n.incbin \"\\path\\().bin\"\n.endr"

#define KILN_DATA(name) \
    __asm(KILN_DATA_START(#name) "\n.globl " #name "\n.balign 64\n" #name \
                                 ":\n" KILN_INCLUDE(KILN_SOURCE_PATH) "\n.text"); \
    extern const char name[] __asm(#name)
