/* NumPy's .npy: a magic string, a version, the length of a header, the header, and the cells. The header
 * is a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "gen/files/stored.h"
#include "ir/evaluate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { VERSION_AT = 6, LENGTH_AT = 8, HEADER_ALIGNMENT = 64 };

typedef struct {
    const Encoding *encoding;
    bool big_endian, fortran_order;
    Shape shape;
} Header;

/* Points the scanner at the dictionary. */
static void find_header(Scanner *scanner, const Text *file)
{
    if (starts_with(file->bytes, "PK"))
        scan_fail(scanner, "this is a zip archive, such as .npz; save each array with numpy.save");
    if (file->length < LENGTH_AT + sizeof(uint32_t) || memcmp(file->bytes, MAGIC, VERSION_AT) != 0)
        scan_fail(scanner, "this is not a .npy file");
    char version = file->bytes[VERSION_AT];
    if (version < 1 || version > 3) scan_fail(scanner, "only versions 1 to 3 of .npy can be read");
    size_t width = version == 1 ? 2 : 4, length = 0;
    memcpy(&length, file->bytes + LENGTH_AT, width);
    if (length > file->length - LENGTH_AT - width) scan_fail(scanner, "the file is truncated in its header");
    scanner->at = file->bytes + LENGTH_AT + width;
    scanner->end = scanner->at + length;
}

static const char *dtype_in_words(Job *job, const char *code)
{
    static const char kinds[] = "iufc", *const words[] = {"int", "uint", "float", "complex"};
    const char *kind = *code ? strchr(kinds, *code) : NULL;
    if (!kind) return formatted(job, "'%s'", code);
    return formatted(job, "%s%lu", words[kind - kinds], 8 * strtoul(code + 1, NULL, 10));
}

static void scan_dtype(Scanner *scanner, Header *header)
{
    if (scan_accept(scanner, "[")) scan_fail(scanner, "kiln has no structured dtypes");
    const char *dtype = scan_string(scanner), *code = dtype + strspn(dtype, "<>|=");
    header->big_endian = *dtype == '>';
    header->encoding = encoding_named(code);
    if (!header->encoding || header->encoding->widen)
        fail(scanner->job, scanner->place,
             "%s: the dtype is %s, and kiln has float32, float64, int32, int64, uint8 and bool",
             scanner->subject, dtype_in_words(scanner->job, code));
}

static Header scan_header(Scanner *scanner)
{
    Header header = {0};
    scan_expect(scanner, "{");
    for (const char *key = scan_key(scanner); key; key = scan_key(scanner)) {
        if (strcmp(key, "descr") == 0)
            scan_dtype(scanner, &header);
        else if (strcmp(key, "shape") == 0)
            header.shape = scan_counts(scanner);
        else if (strcmp(key, "fortran_order") != 0)
            scan_past_value(scanner);
        else if (scan_accept(scanner, "True"))
            header.fortran_order = true;
        else
            scan_expect(scanner, "False");
    }
    if (!header.encoding || !header.shape.extents) scan_fail(scanner, "the header lacks a dtype or a shape");
    return header;
}

static void swap_byte_order(char *cells, int64_t bytes, int size)
{
    for (char *cell = cells; cell < cells + bytes; cell += size)
        for (char *low = cell, *high = cell + size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
}

static char *from_fortran_order(Job *job, const char *cells, Type type, Shape shape)
{
    int64_t strides[MAX_RANK];
    Array from = array_of(cells, shape, column_major_strides(shape, strides));
    Array to = array_of(allocate(job, (size_t)array_bytes(type, shape), 1), shape, NULL);
    evaluate_copy(type, shape, &from, &to);
    return to.cells;
}

StoredArray read_npy(Job *job, Place place, const char *path)
{
    Text file = read_file(job, place, path, SIZE_MAX / 4);
    Scanner scanner = {job, place, path};
    find_header(&scanner, &file);
    Header header = scan_header(&scanner);
    int64_t bytes = stored_bytes(&scanner, header.encoding, header.shape);
    int64_t present = file.bytes + file.length - scanner.end;
    if (present < bytes)
        fail(job, place, "%s: the file is truncated: it holds %" PRId64 " of the array's %" PRId64 " bytes",
             path, present, bytes);
    char *cells = memmove(file.bytes, scanner.end, (size_t)bytes); /* aligns them */
    if (header.big_endian) swap_byte_order(cells, bytes, header.encoding->size);
    if (header.fortran_order) cells = from_fortran_order(job, cells, header.encoding->type, header.shape);
    return decode_cells(job, header.encoding, header.shape, cells);
}

Text format_npy(Job *job, StoredArray array)
{
    const Encoding *encoding = encoding_of(array.type);
    Text header = {job}, file = {job};
    put(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", encoding->size == 1 ? '|' : '<',
        encoding->npy_name);
    put_integers(&header, array.shape.extents, array.shape.rank);
    put(&header, "%s), }", array.shape.rank == 1 ? "," : "");
    int start = LENGTH_AT + 2,
        length = (int)round_up(start + (int)header.length + 1, HEADER_ALIGNMENT) - start;
    put(&file, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, length & 0xFF, length >> 8, length - 1, header.bytes);
    put_bytes(&file, array.cells, (size_t)array_bytes(array.type, array.shape));
    return file;
}
