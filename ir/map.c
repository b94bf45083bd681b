#include "ir/map.h"

#include <string.h>

struct MapEntry {
    MapEntry *next;
    void *value;
    uint64_t hash;
    size_t length;
    char key[];
};

static uint64_t hash_of(const char *key, size_t length)
{
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        if (length - at >= 8)
            memcpy(&word, key + at, 8);
        else
            memcpy(&word, key + at, length - at);
        hash = ((hash << 23 | hash >> 41) ^ word) * 0x9E3779B97F4A7C15U;
    }
    return hash ^ hash >> 29 ^ hash >> 47;
}

static MapEntry *entry_of(const Map *map, const void *key, size_t length, uint64_t hash)
{
    MapEntry *entry = map->capacity ? map->buckets[hash & (map->capacity - 1)] : NULL;
    while (entry && (entry->hash != hash || entry->length != length || memcmp(entry->key, key, length) != 0))
        entry = entry->next;
    return entry;
}

static void insert(Map *map, MapEntry *entry)
{
    MapEntry **bucket = &map->buckets[entry->hash & (map->capacity - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(Job *job, Map *map)
{
    Map old = *map;
    size_t capacity = MAX(32, 4 * old.capacity);
    map->buckets = NEW_ARRAY(job, MapEntry *, capacity);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        for (MapEntry *entry = old.buckets[i], *next = NULL; entry; entry = next) {
            next = entry->next;
            insert(map, entry);
        }
}

void *map_find(const Map *map, const void *key, size_t length)
{
    MapEntry *entry = entry_of(map, key, length, hash_of(key, length));
    return entry ? entry->value : NULL;
}

void **map_slot(Job *job, Map *map, const void *key, size_t length)
{
    uint64_t hash = hash_of(key, length);
    MapEntry *entry = entry_of(map, key, length, hash);
    if (entry) return &entry->value;
    if (map->count == map->capacity) grow(job, map);
    entry = allocate(job, 1, sizeof(MapEntry) + length);
    entry->hash = hash;
    entry->length = length;
    memcpy(entry->key, key, length);
    insert(map, entry);
    map->count++;
    return &entry->value;
}

void *map_find_pointer(const Map *map, const void *object)
{
    return map_find(map, (const void *)&object, sizeof object);
}

void **map_pointer_slot(Job *job, Map *map, const void *object)
{
    return map_slot(job, map, (const void *)&object, sizeof object);
}

void *map_find_string(const Map *map, const char *string)
{
    return map_find(map, string, strlen(string));
}

void **map_string_slot(Job *job, Map *map, const char *string)
{
    return map_slot(job, map, string, strlen(string));
}
