/* Safetensors: the length of a header in eight bytes, the header, and the cells. The header is JSON, such
 * as {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}. A tensor is judged only when it is
 * asked for, so a file may hold others that kiln cannot read. */
#include "gen/files/stored.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000 /* the format's own limit */ };

typedef struct {
    const char *name, *dtype;
    Shape shape;
    int64_t begin, end;
} Entry;

struct Safetensors {
    const char *path;
    int64_t data_start, data_bytes;
    LIST(Entry) entries; /* sorted by name */
};

static void *read_part(Job *job, Place place, const char *path, int64_t offset, int64_t bytes)
{
    void *part = allocate(job, (size_t)bytes, 1);
    FILE *file = fopen(path, "rbe");
    if (!file) fail(job, place, "cannot read %s: %s", path, strerror(errno));
    bool whole = fseeko(file, offset, SEEK_SET) == 0 && fread(part, 1, (size_t)bytes, file) == (size_t)bytes;
    const char *problem = feof(file) ? "the file is truncated" : strerror(errno);
    fclose(file);
    if (!whole) fail(job, place, "cannot read %s: %s", path, problem);
    return part;
}

static Entry scan_entry(Scanner *scanner, const char *name)
{
    Entry entry = {name};
    Shape offsets = {0};
    scan_expect(scanner, "{");
    for (const char *key = scan_key(scanner); key; key = scan_key(scanner)) {
        if (strcmp(key, "dtype") == 0)
            entry.dtype = scan_string(scanner);
        else if (strcmp(key, "shape") == 0)
            entry.shape = scan_counts(scanner);
        else if (strcmp(key, "data_offsets") == 0)
            offsets = scan_counts(scanner);
        else
            scan_past_value(scanner);
    }
    if (!entry.dtype || !entry.shape.extents || offsets.rank != 2)
        scan_fail(scanner, formatted(scanner->job, "tensor '%s' lacks a dtype, a shape or offsets", name));
    entry.begin = offsets.extents[0];
    entry.end = offsets.extents[1];
    return entry;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

const Safetensors *open_safetensors(Job *job, Place place, const char *path)
{
    Scanner scanner = {job, place, path};
    struct stat status;
    if (stat(path, &status) != 0) fail(job, place, "cannot read %s: %s", path, strerror(errno));
    const int64_t *length = read_part(job, place, path, 0, LENGTH_BYTES);
    if (strncmp((const char *)length, "version ", LENGTH_BYTES) == 0)
        scan_fail(&scanner, "this is a Git LFS pointer; fetch the weights with `git lfs pull`");
    if (*length < 0 || *length > MAX_HEADER_BYTES) scan_fail(&scanner, "this is not a safetensors file");

    Safetensors *file = NEW(job, Safetensors);
    *file = (Safetensors){path, LENGTH_BYTES + *length, status.st_size - LENGTH_BYTES - *length};
    if (file->data_bytes < 0) scan_fail(&scanner, "the file is truncated in its header");
    scanner.at = read_part(job, place, path, LENGTH_BYTES, *length);
    scanner.end = scanner.at + *length;
    scan_expect(&scanner, "{");
    for (const char *name = scan_key(&scanner); name; name = scan_key(&scanner)) {
        if (strcmp(name, "__metadata__") == 0)
            scan_past_value(&scanner);
        else
            PUSH(job, file->entries, scan_entry(&scanner, name));
    }
    if (!file->entries.count) scan_fail(&scanner, "the file holds no tensors");
    qsort(file->entries.at, (size_t)file->entries.count, sizeof(Entry), compare_names);
    return file;
}

/* The name that shares the longest start and end with a missing one. */
static const char *nearest_name(const Safetensors *file, const char *wanted)
{
    const char *nearest = file->entries.at[0].name;
    size_t most = 0, length = strlen(wanted);
    EACH(entry, file->entries) {
        size_t other = strlen(entry->name), shorter = MIN(length, other), start = 0, end = 0;
        while (start < shorter && wanted[start] == entry->name[start]) start++;
        while (start + end < shorter && wanted[length - 1 - end] == entry->name[other - 1 - end]) end++;
        if (start + end > most) nearest = entry->name;
        most = MAX(most, start + end);
    }
    return nearest;
}

StoredArray read_tensor(Job *job, Place place, const Safetensors *file, const char *name)
{
    const Entry *entry =
        bsearch(&(Entry){name}, file->entries.at, (size_t)file->entries.count, sizeof(Entry), compare_names);
    if (!entry)
        fail(job, place, "%s has no tensor '%s'; the nearest name is '%s'", file->path, name,
             nearest_name(file, name));
    Scanner about = {job, place, formatted(job, "%s, tensor '%s'", file->path, name)};
    const Encoding *encoding = encoding_named(entry->dtype);
    if (!encoding)
        fail(job, place, "%s: the dtype is %s, and kiln reads F32, F64, F16, BF16, I32, I64, U8 and BOOL",
             about.subject, entry->dtype);
    int64_t bytes = stored_bytes(&about, encoding, entry->shape);
    if (entry->end - entry->begin != bytes)
        fail(job, place, "%s: its shape needs %" PRId64 " bytes, but its offsets span %" PRId64,
             about.subject, bytes, entry->end - entry->begin);
    if (entry->end > file->data_bytes) scan_fail(&about, "the file is truncated");
    return decode_cells(job, encoding, entry->shape,
                        read_part(job, place, file->path, file->data_start + entry->begin, bytes));
}
