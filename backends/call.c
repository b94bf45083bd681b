/* On x86-64 System V and on AArch64, integers and floats fill their own registers in order, and those
 * that do not fit take a word of stack each, which the caller frees. So one prototype that fills every
 * register and passes at least enough words can call any kernel. */
#include "backends/call.h"

#include <string.h>

#if defined(__x86_64__) && !defined(_WIN32)
enum { INTEGER_REGISTERS = 6 };
#elif defined(__aarch64__) && !defined(__APPLE__)
enum { INTEGER_REGISTERS = 8 };
#else
#error "kiln calls kernels by the conventions of x86-64 System V and AArch64"
#endif

static void pass_word(Call *call, uint64_t word, bool is_float)
{
    if (is_float && call->floats < CALL_FLOAT_REGISTERS)
        memcpy(&call->float_registers[call->floats++], &word, sizeof word);
    else if (!is_float && call->integers < INTEGER_REGISTERS)
        call->words[call->integers++] = word;
    else
        call->words[INTEGER_REGISTERS + call->stacked++] = word;
}

bool call_prepare(Call *call, const Signature *signature, const void *context, void *const *arguments)
{
    if (signature->arguments.count > MAX_CALL_WORDS - INTEGER_REGISTERS) return false;
    call->integers = call->floats = call->stacked = 0;
    pass_word(call, (uintptr_t)context, false);
    for (int i = 0; i < signature->arguments.count; i++) {
        const Argument *argument = &signature->arguments.at[i];
        bool by_value = argument_by_value(argument);
        uint64_t word = by_value ? 0 : (uintptr_t)arguments[i];
        if (by_value) memcpy(&word, arguments[i], (size_t)type_size(argument->type));
        if (by_value && argument->type == TYPE_BOOL) word = word != 0;
        pass_word(call, word, by_value && type_is_float(argument->type));
    }
    return true;
}

#define TIMES_8(X, i) X(i), X((i) + 1), X((i) + 2), X((i) + 3), X((i) + 4), X((i) + 5), X((i) + 6), X((i) + 7)
#define TIMES_32(X, i) TIMES_8(X, i), TIMES_8(X, (i) + 8), TIMES_8(X, (i) + 16), TIMES_8(X, (i) + 24)
#define TIMES_128(X, i) TIMES_32(X, i), TIMES_32(X, (i) + 32), TIMES_32(X, (i) + 64), TIMES_32(X, (i) + 96)
#define TIMES_512(X, i) \
    TIMES_128(X, i), TIMES_128(X, (i) + 128), TIMES_128(X, (i) + 256), TIMES_128(X, (i) + 384)
#define TIMES_1024(X, i) TIMES_512(X, i), TIMES_512(X, (i) + 512)

#define FLOAT_TYPE(i) double
#define FLOAT_VALUE(i) call->float_registers[i]
#define WORD_TYPE(i) uint64_t
#define WORD_VALUE(i) call->words[i]
#define CALL_WITH(TIMES) \
    ((int (*)(TIMES_8(FLOAT_TYPE, 0), TIMES(WORD_TYPE, 0)))with_context)(TIMES_8(FLOAT_VALUE, 0), \
                                                                         TIMES(WORD_VALUE, 0))

/* The prototype is not the kernel's own, on purpose. */
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
int call_kernel(Symbol with_context, const Call *call)
{
    int words = INTEGER_REGISTERS + call->stacked;
    return words <= 8 ? CALL_WITH(TIMES_8) : words <= 32 ? CALL_WITH(TIMES_32) : CALL_WITH(TIMES_1024);
}
