#include "gen/files/files.h"
#include "tests/fuzz/fuzz.h"

void read_input(Job *job, const Source *source)
{
    const Safetensors *file = open_safetensors(job, NOWHERE, source->name);
    format_npy(job, read_tensor(job, NOWHERE, file, "w"));
}
