/* The header's twin for Fortran: an interface to each function, with row-major shapes reversed.
 * Fortran's names ignore case, start with a letter and have at most 63 characters. */
#include "backends/interface.h"

#include "ir/map.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_NAME_LENGTH = 63, MOST_DIMENSIONS = 7, WRAP_COLUMN = 56 };

static const char common_part[] =
    "  use, intrinsic :: iso_c_binding\n"
    "  implicit none\n\n"
    "  integer(c_int), parameter :: KILN_OK = 0, KILN_NO_MEMORY = 1, KILN_OVERLAP = 2, KILN_BAD_INDEX = 3\n\n"
    "  type, bind(c) :: kiln_context\n"
    "    type(c_ptr) :: scratch = c_null_ptr\n"
    "    integer(c_int) :: threads = 1\n"
    "    type(c_funptr) :: parallel_for = c_null_funptr\n"
    "    type(c_ptr) :: pool = c_null_ptr\n"
    "  end type\n";

/* The names of iso_c_binding that a module for kernels could hide. */
static const char imported[] =
    "c_bool c_double c_float c_funptr c_int c_int8_t c_int32_t c_int64_t c_null_funptr c_null_ptr c_ptr "
    "c_size_t iso_c_binding kiln_context kiln_ok kiln_no_memory kiln_overlap kiln_bad_index";

typedef struct {
    Job *job;
    Map names;
    Text sizes, interfaces, procedures;
} Writer;

/* False if Fortran cannot have the name, or has it already. */
static bool claim(Job *job, Map *names, const char *name)
{
    char *lower = formatted(job, "%s", name);
    for (char *at = lower; *at; at++) *at = (char)tolower((unsigned char)*at);
    if (is_listed(imported, lower, strlen(lower))) return false;
    return first_time(map_string_slot(job, names, lower)) && *lower >= 'a' && *lower <= 'z' &&
           strlen(lower) <= MOST_NAME_LENGTH;
}

static const char *public_name(Writer *w, const Kernel *kernel, const char *name)
{
    if (!claim(w->job, &w->names, name))
        fail(w->job, kernel->graph->signature.place,
             "Fortran cannot have the name '%s': its names start with a letter, have at most %d characters, "
             "and differ from all others by more than case",
             name, MOST_NAME_LENGTH);
    return name;
}

static const char *dimensions(Job *job, const Argument *argument)
{
    int rank = argument->shape.rank;
    if (argument->layout == LAYOUT_STRIDED || rank > MOST_DIMENSIONS || argument_span(argument) > INT32_MAX ||
        !argument_span(argument))
        return "(*)";
    Text text = {job};
    for (int i = 0; i < rank; i++)
        put(&text, "%s%" PRId64 "%s", i ? ", " : "(",
            argument->shape.extents[argument->layout == LAYOUT_ROW_MAJOR ? rank - 1 - i : i],
            i == rank - 1 ? ")" : "");
    return text_string(&text);
}

/* A dummy argument: `type` holds its attributes too. */
typedef struct {
    const char *name, *type, *dimensions, *comment;
} Dummy;

typedef LIST(Dummy) Dummies;

static Dummy dummy_for(Job *job, const Argument *argument, const char *name, bool packed)
{
    static const char *const types[TYPE_COUNT] = {"logical(c_bool)",    "integer(c_int8_t)",
                                                  "integer(c_int32_t)", "integer(c_int64_t)",
                                                  "real(c_float)",      "real(c_double)"};
    const char *intent = argument_by_value(argument)    ? "value"
                         : argument->role == ROLE_INPUT ? "intent(in)"
                         : argument->role == ROLE_MUTABLE || argument->layout == LAYOUT_STRIDED
                             ? "intent(inout)"
                             : "intent(out)";
    return (Dummy){name, formatted(job, "%s, %s", types[argument->type], intent),
                   packed ? "(*)" : dimensions(job, argument), argument_description(job, argument)};
}

static void put_interface(Writer *w, const char *symbol, Dummies dummies, bool returns_status)
{
    Text *out = &w->interfaces, declarations = {w->job};
    Map taken = {0};
    claim(w->job, &taken, symbol);
    put(out, "\n    %s %s(", returns_status ? "integer(c_int) function" : "subroutine", symbol);
    size_t line_start = out->length - strlen(symbol);
    EACH(dummy, dummies) {
        const char *name = dummy->name;
        for (int n = (int)(dummy - dummies.at); !claim(w->job, &taken, name); n++)
            name = formatted(w->job, "arg%d", n);
        if (dummy > dummies.at) put(out, ", ");
        if (out->length + strlen(name) - line_start > WRAP_COLUMN) {
            put(out, "&\n        ");
            line_start = out->length;
        }
        put(out, "%s", name);
        put(&declarations, "      %s :: %s%s%s%s\n", dummy->type, name,
            strlen(name) + strlen(dummy->dimensions) > WRAP_COLUMN ? " &\n        " : "", dummy->dimensions,
            dummy->comment ? formatted(w->job, " ! %s", dummy->comment) : "");
    }
    put(out, ") &\n        bind(c, name=\"%s\")\n      import\n%s    end %s\n", symbol,
        text_string(&declarations), returns_status ? "function" : "subroutine");
}

static void put_kernel(Writer *w, const Kernel *kernel)
{
    Job *job = w->job;
    const Signature *signature = &kernel->graph->signature;
    const char **names = c_argument_names(job, signature);
    Dummies dummies = {0};
    PUSH(job, dummies, (Dummy){"context", "type(kiln_context), intent(in)", ""});
    for (int i = 0; i < signature->arguments.count; i++)
        PUSH(job, dummies,
             dummy_for(job, &signature->arguments.at[i], names[i], signature->arguments.at[i].packed));
    put_interface(w, public_name(w, kernel, kernel->symbol), (Dummies){dummies.at + 1, dummies.count - 1},
                  true);
    put_interface(w, public_name(w, kernel, with_context_symbol(job, kernel)), dummies, true);

    put(&w->procedures,
        "\n  pure function %s(threads) result(bytes)\n    integer, intent(in) :: threads\n    "
        "integer(c_int64_t) :: bytes\n"
        "    bytes = %" PRId64 "_c_int64_t + %" PRId64 "_c_int64_t\n"
        "    if (threads > 1) bytes = bytes + %" PRId64 "_c_int64_t * (threads - 1)\n  end function\n",
        public_name(w, kernel, formatted(job, "%s_scratch_bytes", kernel->symbol)), kernel->scratch_bytes,
        kernel->scratch_bytes_per_thread, kernel->scratch_bytes_per_thread);

    EACH(packer, kernel->packers) {
        Argument packed = signature->arguments.at[packer->argument];
        Dummy pair[] = {dummy_for(job, &packed, names[packer->argument], false), {0}};
        packed.role = ROLE_MUTABLE;
        pair[1] = dummy_for(job, &packed, "packed", true);
        pair[0].comment = pair[1].comment = NULL;
        put_interface(w, public_name(w, kernel, packer_symbol(job, kernel, packer)), (Dummies){pair, 2},
                      false);
        put(&w->sizes, "  integer(c_int64_t), parameter :: %s = %" PRId64 "_c_int64_t\n",
            public_name(w, kernel, packed_bytes_symbol(job, kernel, packer)), packer->bytes);
    }
}

/* The stem, made a name that nothing in the module has. */
static const char *module_name(Writer *w, const char *stem)
{
    char *name = formatted(w->job, "%.48s", stem);
    for (char *at = name; *at; at++)
        if (!isascii(*at) || !isalnum(*at)) *at = '_';
    if (!isalpha(*name)) name = formatted(w->job, "kernels_%s", name);
    const char *base = name;
    for (int n = 0; !claim(w->job, &w->names, name); n++)
        name = n ? formatted(w->job, "%.48s_kernels%d", base, n) : formatted(w->job, "%.48s_kernels", base);
    return name;
}

void write_fortran_module(Text *out, const Module *module, const char *stem)
{
    Job *job = out->job;
    Writer w = {job, .sizes = {job}, .interfaces = {job}, .procedures = {job}};
    EACH(kernel, module->kernels) put_kernel(&w, kernel);
    put(out, "! %s\nmodule %s\n%s\n%s%s  interface%s  end interface\n\ncontains\n%s\nend module\n",
        generated_notice(job, module), module_name(&w, stem), common_part, text_string(&w.sizes),
        w.sizes.length ? "\n" : "", text_string(&w.interfaces), text_string(&w.procedures));
}
