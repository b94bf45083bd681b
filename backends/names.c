/* A plan's names in C. A parameter that would clash is renamed, since callers never spell it. A kernel
 * that would clash is refused, since they do. Generated code keeps clear of both by giving its own
 * names a double underscore, kiln's prefix, a vector type's name, or a letter and a number. */
#include "backends/interface.h"

#include "ir/map.h"

#include <string.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* Keywords of C and C++, the macros and types that a caller is likely to have in scope, and the
 * functions that generated code calls. */
static const char keywords[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float for friend "
    "goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq "
    "EOF I INFINITY NAN NULL complex errno imaginary linux noreturn offsetof stderr stdin stdout unix "
    "size_t ptrdiff_t max_align_t intptr_t uintptr_t intmax_t uintmax_t int8_t int16_t int32_t int64_t "
    "uint8_t uint16_t uint32_t uint64_t malloc free fma fmaf sqrt sqrtf";

/* Variables of generated functions, and the other parameters of the header's. */
static const char locals[] = "closure context end first pass packed scratch status task";

/* Each also with f or l after it. */
static const char math_library[] =
    "acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt ccos ccosh "
    "ceil cexp cimag clog clog10 conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan ctanh drem "
    "erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb isinf "
    "isnan j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint "
    "nextafter nexttoward pow pow10 remainder remquo rint round roundeven scalb scalbln scalbn signbit "
    "significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn";

/* A kernel of one of these names would replace the C library's function in the whole program. */
static const char c_library[] =
    "BUFSIZ FILE HUGE_VAL abort abs accept access alarm aligned_alloc alloca asctime assert atexit atof "
    "atoi atol atoll basename bcmp bcopy bind brk bsearch bzero calloc chdir chmod clearerr clock "
    "clock_gettime clone close connect creat ctime difftime dirname div dlclose dlopen dlsym double_t "
    "drand48 dup environ execl execv execve exit fclose fcntl feof ferror fflush ffs fgetc fgets fileno "
    "float_t fopen fork fpclassify fprintf fputc fputs fread freopen fscanf fseek fstat ftell fwrite getc "
    "getchar getenv getline getpid gets gettext gmtime imaxabs index ioctl isalnum isalpha isascii isblank "
    "iscntrl isdigit isfinite isgraph isgreater isless islower isnormal isprint ispunct isspace isunordered "
    "isupper isxdigit kill labs ldiv link listen llabs lldiv localtime longjmp lseek main memalign memchr "
    "memcmp memcpy memmove mempcpy memset mkdir mktime mmap mprotect munmap nice open pause perror pipe "
    "poll posix_memalign printf putc putchar putenv puts qsort raise rand random read realloc realpath recv "
    "remove rename rewind rindex rmdir sbrk scanf select send setbuf setenv setjmp setlocale setvbuf signal "
    "signgam sleep snprintf socket sprintf srand srandom sscanf ssize_t stat std stpcpy strcasecmp strcat "
    "strchr strcmp strcoll strcpy strcspn strdup strerror strftime strlen strncat strncmp strncpy strndup "
    "strnlen strpbrk strrchr strspn strstr strtod strtof strtok strtol strtoll strtoul strtoull sync "
    "syscall sysconf system time times tmpfile toascii tolower toupper truncate ungetc unlink usleep va_arg "
    "va_end va_list va_start valloc vfork vfprintf vprintf vsnprintf vsprintf wait write";

static bool ends_with(const char *name, const char *end)
{
    return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

static bool is_ascii_word(const char *name)
{
    return *name && !strchr(DIGITS, *name) && !name[strspn(name, WORD_CHARACTERS)];
}

/* "f32x8" and "load_f32x8" */
static bool ends_with_vector_type(const char *name)
{
    const char *type = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
    if (!*type || !strchr("fiu", *type)) return false;
    const char *x = type + 1 + strspn(type + 1, DIGITS);
    return x > type + 1 && *x == 'x' && x[1] && !x[1 + strspn(x + 1, DIGITS)];
}

/* Whatever is put after such a name, it stays reserved. */
static bool is_in_reserved_space(const char *name)
{
    return strstr(name, "__") || (name[0] == '_' && name[1] >= 'A' && name[1] <= 'Z') ||
           starts_with(name, "kiln_") || starts_with(name, "KILN_");
}

static bool is_reserved(const char *name)
{
    return is_in_reserved_space(name) || is_listed(keywords, name, strlen(name)) ||
           ends_with_vector_type(name) || ends_with(name, "_MAX") || ends_with(name, "_MIN");
}

static bool is_library_name(const char *name)
{
    size_t length = strlen(name);
    return is_listed(c_library, name, length) || is_listed(math_library, name, length) ||
           (strchr("fl", name[length - 1]) && is_listed(math_library, name, length - 1));
}

static bool clashes_as_parameter(const char *name)
{
    bool numbered = strchr("itv", name[0]) && name[1] && !name[1 + strspn(name + 1, DIGITS)];
    return numbered || is_reserved(name) || is_listed(locals, name, strlen(name)) ||
           ends_with(name, "_packed_bytes");
}

const char **c_argument_names(Job *job, const Signature *signature)
{
    const char **names = NEW_ARRAY(job, const char *, signature->arguments.count);
    Map taken = {0};
    for (int i = 0; i < signature->arguments.count; i++) {
        const char *name = signature->arguments.at[i].name;
        if (is_ascii_word(name) && !clashes_as_parameter(name) &&
            first_time(map_string_slot(job, &taken, name)))
            names[i] = name;
    }
    for (int i = 0; i < signature->arguments.count; i++) {
        if (names[i]) continue;
        names[i] = formatted(job, "%s_", signature->arguments.at[i].name);
        if (!is_ascii_word(names[i]) || is_in_reserved_space(names[i])) names[i] = formatted(job, "arg%d", i);
        for (int n = 0; !first_time(map_string_slot(job, &taken, names[i])); n++)
            names[i] = formatted(job, "arg%d_%d", i, n);
    }
    return names;
}

/* What a Packed argument is called within the names made for it. */
static const char *packed_name(Job *job, const Kernel *kernel, const Packer *packer)
{
    const char *name = kernel->graph->signature.arguments.at[packer->argument].name;
    return is_ascii_word(name) ? name : formatted(job, "arg%d", packer->argument);
}

const char *with_context_symbol(Job *job, const Kernel *kernel)
{
    return formatted(job, "%s_with", kernel->symbol);
}

const char *packer_symbol(Job *job, const Kernel *kernel, const Packer *packer)
{
    return formatted(job, "%s_pack_%s", kernel->symbol, packed_name(job, kernel, packer));
}

const char *packed_bytes_symbol(Job *job, const Kernel *kernel, const Packer *packer)
{
    return formatted(job, "%s_%s_packed_bytes", kernel->symbol, packed_name(job, kernel, packer));
}

static void claim_symbol(Job *job, Map *owners, const Kernel *kernel, const char *symbol)
{
    const Kernel **owner = (const Kernel **)map_string_slot(job, owners, symbol);
    if (*owner)
        fail(job, kernel->graph->signature.place,
             "kernels '%s' and '%s' both need the name %s in C: rename one", (*owner)->graph->signature.name,
             kernel->graph->signature.name, symbol);
    *owner = kernel;
}

static const char *objection_to(const char *symbol)
{
    if (!is_ascii_word(symbol))
        return "in C a name has only ASCII letters, digits and '_', and no digit first";
    if (is_in_reserved_space(symbol) || *symbol == '_')
        return "names that hold '__', or start with '_' or 'kiln_', are reserved";
    if (is_reserved(symbol) || is_library_name(symbol))
        return "C, C++ or their libraries use that name. Rename it, or give a --prefix";
    return NULL;
}

void check_symbols(Job *job, const Module *module)
{
    Map owners = {0};
    EACH(kernel, module->kernels) {
        const char *symbol = kernel->symbol;
        Place place = kernel->graph->signature.place;
        const char *objection = objection_to(symbol);
        if (objection) fail(job, place, "a kernel cannot be called '%s': %s", symbol, objection);
        claim_symbol(job, &owners, kernel, symbol);
        claim_symbol(job, &owners, kernel, with_context_symbol(job, kernel));
        claim_symbol(job, &owners, kernel, formatted(job, "%s_scratch_bytes", symbol));
        EACH(packer, kernel->packers) {
            claim_symbol(job, &owners, kernel, packer_symbol(job, kernel, packer));
            claim_symbol(job, &owners, kernel, packed_bytes_symbol(job, kernel, packer));
        }
    }
}

const char *c_comment_text(Job *job, const char *text)
{
    Text safe = {job};
    for (const char *at = text; *at; at++) {
        bool control = (unsigned char)*at < ' ' && *at != '\n';
        put_bytes(&safe, control ? " " : at, 1);
        /* Part whatever would end the comment, open one, or be a trigraph. */
        if (starts_with(at, "*/") || starts_with(at, "/*") || starts_with(at, "??")) put(&safe, " ");
        /* A backslash would join two lines. */
        if (*at == '\\' && strchr("\n", at[1 + strspn(at + 1, " \t\r\f\v")])) put(&safe, ".");
    }
    return text_string(&safe);
}
