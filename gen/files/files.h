/* Reading the files that users give kiln, and the formats of arrays. Each failure names the file, and is
 * reported at `place`, which may be NOWHERE. */
#ifndef KILN_GEN_FILES_FILES_H
#define KILN_GEN_FILES_FILES_H

#include "ir/signature.h"
#include "ir/text.h"

/* The file's bytes and a NUL. It stops soon after `limit`, so an endless file is only too long. */
Text read_file(Job *job, Place place, const char *path, size_t limit);
/* Text however it was saved, as UTF-8 with no byte-order mark or zero byte, and lines that end in \n. */
const Source *plain_text(Job *job, const Source *source);
/* "." for a bare name. */
const char *folder_of(Job *job, const char *path);

/* Row-major cells in this machine's byte order, in the arena. */
typedef struct {
    Type type;
    Shape shape;
    const void *cells;
} StoredArray;

StoredArray read_npy(Job *job, Place place, const char *path);
Text format_npy(Job *job, StoredArray array);

/* Opening reads only the table of contents, and holds no descriptor. Each `read_tensor` reads again,
 * and gives f16 and bf16 as f32. */
typedef struct Safetensors Safetensors;
const Safetensors *open_safetensors(Job *job, Place place, const char *path);
StoredArray read_tensor(Job *job, Place place, const Safetensors *file, const char *name);

#endif
