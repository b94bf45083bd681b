/* A hash table in the arena, from byte strings to pointers. The zero value is empty. */
#ifndef KILN_IR_MAP_H
#define KILN_IR_MAP_H

#include "ir/job.h"

typedef struct MapEntry MapEntry;

typedef struct {
    MapEntry **buckets;
    size_t count, capacity;
} Map;

/* The key's value, or NULL. */
void *map_find(const Map *map, const void *key, size_t length);
/* Where the key's value is kept: NULL for a new key, which is copied. The address stays valid. */
void **map_slot(Job *job, Map *map, const void *key, size_t length);

/* The same, keyed by an object's identity. */
void *map_find_pointer(const Map *map, const void *object);
void **map_pointer_slot(Job *job, Map *map, const void *object);
/* And by a string. */
void *map_find_string(const Map *map, const char *string);
void **map_string_slot(Job *job, Map *map, const char *string);

/* For a map that is only a set: marks a key's slot, and says whether it was new. */
static inline bool first_time(void **slot)
{
    bool first = !*slot;
    *slot = (void *)slot;
    return first;
}

#endif
