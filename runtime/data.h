/* The large constants are in a file with this one's path and ".bin". Where __FILE__ is not that path,
 * as under -ffile-prefix-map, define KILN_SOURCE_PATH. */
#ifndef KILN_SOURCE_PATH
#define KILN_SOURCE_PATH __FILE__
#endif

#if defined(__APPLE__)
#define KILN_DATA_SECTION ".section __TEXT,__const"
#elif defined(_WIN32)
#define KILN_DATA_SECTION ".section .rdata,\"dr\""
#else
#define KILN_DATA_SECTION ".section .rodata"
#endif

#define KILN_DATA(name) \
    __asm(KILN_DATA_SECTION "\n.balign 64\n" #name ":\n.incbin \"" KILN_SOURCE_PATH ".bin\"\n.text"); \
    extern const char name[] __asm(#name)
