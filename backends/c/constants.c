/* A module's constants: as text, or in a side file when they are large. */
#include "backends/c/source.h"

#include "backends/interface.h"
#include "ir/cell.h"

#include <inttypes.h>

enum { MOST_TEXT_CONSTANT_BYTES = 16 << 10, CELLS_ON_A_LINE = 6 };

static const char *text_constant(Text *out, const Buffer *constant, const char *name)
{
    Type type = type_in_memory(constant->type);
    Text cells = {out->job}, bits = {out->job};
    bool finite = true;
    for (int64_t i = 0; i < MAX(constant->cells, 1); i++) {
        Bits cell = constant->cells ? cell_load(type, constant->data, i) : 0;
        const char *text = cell_literal(out->job, type, cell), *space = i % CELLS_ON_A_LINE ? " " : "\n    ";
        finite &= text != NULL;
        put(&cells, "%s%s,", space, text ? text : "");
        put(&bits, "%s0x%" PRIx64 ",", space, cell);
    }
    if (finite) {
        put(out, "\nKILN_ALIGNED static const %s %s[] = {%s\n};\n", c_type(type), name, text_string(&cells));
        return name;
    }
    put(out,
        "\nKILN_ALIGNED static const union {\n    uint%d_t bits[%" PRId64 "];\n    %s cells[%" PRId64
        "];\n} %s = {{%s\n}};\n",
        8 * type_size(type), constant->cells, c_type(type), constant->cells, name, text_string(&bits));
    return formatted(out->job, "%s.cells", name);
}

void print_constants(Unit *unit, Text *out, Text *data, const Module *module)
{
    Job *job = unit->job;
    size_t most = 0;
    EACH(constant, module->constants) most += (size_t)buffer_bytes(*constant) + LINE_BYTES;
    if (data) text_reserve(data, most);
    for (int i = 0; i < module->constants.count; i++) {
        const Buffer *constant = module->constants.at[i];
        const char *name = formatted(job, "kiln_constant_%d", i),
                   *type = c_type(type_in_memory(constant->type));
        if (unit->for_tcc) {
            put(out, "extern const %s %s[];\n", type, name);
        } else if (!data || buffer_bytes(constant) <= MOST_TEXT_CONSTANT_BYTES) {
            name = text_constant(out, constant, name);
        } else {
            const char *label = module->kernels.at[0].symbol;
            require_runtime(unit, RUNTIME_DATA);
            require_text(unit, formatted(job, "KILN_DATA(%s__data);\n", label));
            put_bytes(data, (const char[LINE_BYTES]){0}, -data->length % LINE_BYTES);
            put(out, "#define %s ((const %s *)(const void *)(%s__data + %zu))\n", name, type, label,
                data->length);
            put_bytes(data, constant->data, (size_t)buffer_bytes(constant));
        }
        *map_pointer_slot(job, &unit->constants, constant) = formatted(job, "%s", name);
    }
}
