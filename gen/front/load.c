/* `load`: constants from files. A file or tensor is read once, however often the plan asks for it. */
#include "gen/files/files.h"
#include "gen/front/library.h"
#include "gen/front/loops.h"

#include <stdlib.h>
#include <string.h>

struct Weights {
    const char *path;
    const Safetensors *file;
};

/* Links are followed first. A file that is missing looks the same as one that is outside. */
static bool is_within(const char *folder, const char *path)
{
    char *root = realpath(folder, NULL), *file = realpath(path, NULL);
    size_t length = root && strcmp(root, "/") != 0 ? strlen(root) : 0;
    bool within = root && file && strncmp(file, root, length) == 0 && file[length] == '/';
    free(root);
    free(file);
    return within;
}

static const char *find_file(Evaluator *ev, const char *name)
{
    const char *folder = ev->options->load_folder;
    if (!folder) refuse(ev, "no folder has been given from which '%s' may be read", name);
    const char *path = name[0] == '/' ? name : formatted(ev->job, "%s/%s", folder, name);
    if (ev->options->confine_loads && !is_within(folder, path))
        refuse(ev, "'%s' is not a file within %s", name, folder);
    return path;
}

/* The .npy file at `path`, or that tensor of `file`. */
static Value load_array(Evaluator *ev, const char *path, const Safetensors *file, const char *tensor)
{
    const char *key = formatted(ev->job, "%s%c%s", path, '\0', tensor);
    StoredArray **known =
        (StoredArray **)map_slot(ev->job, &ev->files, key, strlen(path) + 1 + strlen(tensor));
    if (!*known) {
        size_t before = ev->job->allocated;
        StoredArray stored =
            file ? read_tensor(ev->job, ev->at.place, file, tensor) : read_npy(ev->job, ev->at.place, path);
        ev->exempt_bytes += ev->job->allocated - before;
        *known = CLONE(ev->job, &stored, 1);
        if (!file) PUSH(ev->job, ev->plan->loaded_files, path);
    }
    Value array =
        new_array(ev, graph_constant(graph_of(ev), (*known)->type, (*known)->shape, (*known)->cells));
    array.array->storage->row_major =
        file || (*known)->shape.rank <= 1; /* a .npy may be in Fortran's order */
    return array;
}

Value load_tensor(Evaluator *ev, const Weights *weights, Value name)
{
    return load_array(ev, weights->path, weights->file, to_string(ev, name, "a tensor's name"));
}

static Value load_file(Evaluator *ev, Value name, Value unused, const void *data)
{
    if (name.kind == VALUE_SERIES) return for_each_pass(ev, load_file, name, unused, data);
    const char *path = find_file(ev, to_string(ev, name, "a file's name")), *extension = strrchr(path, '.');
    if (!extension || strcasecmp(extension, ".safetensors") != 0) return load_array(ev, path, NULL, "");
    Weights **known = (Weights **)map_string_slot(ev->job, &ev->files, path);
    if (!*known) {
        *known = CLONE(ev->job, (&(Weights){path, open_safetensors(ev->job, ev->at.place, path)}), 1);
        PUSH(ev->job, ev->plan->loaded_files, path);
    }
    return (Value){VALUE_WEIGHTS, .weights = *known};
}

static Value builtin_load(Evaluator *ev, Value *args)
{
    return load_file(ev, args[0], NONE_VALUE, NULL);
}

const Builtin load_builtins[] = {
    {"load", "file", builtin_load},
    {0},
};
