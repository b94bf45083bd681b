/* A kernel's name becomes a global symbol, in a header that C and C++ both read. So it cannot be a keyword of
 * either, and it must not stand in for a function of the C library, which would break the whole program. */
#include "gen/front/evaluate.h"
#include "gen/front/lexer.h"

#include <string.h>

static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return "
    "co_yield compl concept const const_cast consteval constexpr constinit continue decltype default "
    "delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline "
    "int linux long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast std struct switch template this thread_local throw true try typedef typeid "
    "typename typeof typeof_unqual union unix unsigned using virtual void volatile while xor xor_eq ";

/* Each also with the suffixes f and l. */
static const char mathematics[] =
    " acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt ccos "
    "ccosh ceil cexp cimag clog conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan ctanh drem "
    "erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isinf "
    "isnan j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint "
    "nextafter nexttoward pow remainder remquo rint round roundeven scalb scalbln scalbn significand sin "
    "sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn ";

static const char library[] =
    " BUFSIZ EOF FILE HUGE_VAL INFINITY NAN NULL abort abs accept access alarm aligned_alloc alloca asctime "
    "assert atexit atof atoi atol atoll basename bcmp bcopy bind brk bsearch bzero calloc chdir chmod "
    "clearerr clock clock_gettime close connect creat ctime difftime dirname div dlclose dlopen dlsym "
    "drand48 dup environ errno exit fclose fcntl feof ferror fflush ffs fgetc fgets fileno fopen fork "
    "fpclassify fprintf fputc fputs fread free freopen fscanf fseek fstat ftell fwrite getc getchar getenv "
    "getline getpid gets gmtime index ioctl isalnum isalpha isdigit isfinite isgreater isless islower "
    "isnormal isspace isunordered isupper kill labs ldiv link listen llabs lldiv localtime longjmp lseek "
    "malloc memalign memchr memcmp memcpy memmove mempcpy memset mkdir mktime mmap mprotect munmap nice "
    "offsetof open pause perror pipe poll posix_memalign printf putc putchar putenv puts qsort raise rand "
    "random read realloc realpath recv remove rename rewind rindex rmdir sbrk scanf select send setbuf "
    "setenv setjmp setlocale setvbuf signal signbit signgam sleep snprintf socket sprintf srand srandom "
    "sscanf stat stderr stdin stdout stpcpy strcasecmp strcat strchr strcmp strcoll strcpy strcspn strdup "
    "strerror strftime strlen strncat strncmp strncpy strndup strnlen strpbrk strrchr strspn strstr strtod "
    "strtof strtok strtol strtoll strtoul strtoull sync syscall sysconf system time times tmpfile tolower "
    "toupper truncate ungetc unlink usleep va_arg va_end va_list va_start valloc vfprintf vprintf "
    "vsnprintf vsprintf wait write char16_t char32_t char8_t double_t float_t int16_t int32_t int64_t "
    "int8_t intmax_t intptr_t max_align_t ptrdiff_t size_t ssize_t uint16_t uint32_t uint64_t uint8_t "
    "uintmax_t uintptr_t wchar_t ";

static const char *objection_to(const char *symbol)
{
    size_t length = strlen(symbol);
    if (!length || strspn(symbol, "0123456789") ||
        strspn(symbol, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_") < length)
        return "a name in C has only ASCII letters, digits and underscores, and no digit first";
    if (symbol[0] == '_' || is_listed(keywords, symbol, length)) return "C or C++ reserves that name";
    if (strncasecmp(symbol, "kiln_", strlen("kiln_")) == 0) return "kiln's own names start that way";
    bool suffixed =
        length > 1 && strchr("fl", symbol[length - 1]) && is_listed(mathematics, symbol, length - 1);
    if (suffixed || is_listed(mathematics, symbol, length) || is_listed(library, symbol, length))
        return "the C library has that name";
    return NULL;
}

static void claim(Job *job, Map *symbols, const Signature *kernel, const char *symbol)
{
    const Signature **owner = (const Signature **)map_slot(job, symbols, symbol, strlen(symbol));
    if (*owner && strcmp((*owner)->name, kernel->name) == 0)
        fail(job, kernel->place, "there are two kernels called '%s': name one with @export(\"...\")",
             kernel->name);
    if (*owner)
        fail(job, kernel->place, "the kernels '%s' and '%s' both need the name %s in C", (*owner)->name,
             kernel->name, symbol);
    *owner = kernel;
}

void claim_symbols(Job *job, Map *symbols, const char *prefix, const Signature *kernel)
{
    const char *name = kernel->name,
               *objection = objection_to(formatted(job, "%s%s", prefix ? prefix : "", name));
    if (objection)
        fail(job, kernel->place, "a kernel cannot be called '%s%s': %s. Rename it, or use @export(\"...\")",
             prefix ? prefix : "", name, objection);
    claim(job, symbols, kernel, name);
    claim(job, symbols, kernel, formatted(job, "%s_with", name));
    claim(job, symbols, kernel, formatted(job, "%s_scratch_bytes", name));
    EACH(argument, kernel->arguments) {
        if (!argument->packed) continue;
        claim(job, symbols, kernel, formatted(job, "%s_pack_%s", name, argument->name));
        claim(job, symbols, kernel, formatted(job, "%s_%s_packed_bytes", name, argument->name));
    }
}
