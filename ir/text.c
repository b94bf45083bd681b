#include "ir/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_reserve(Text *text, size_t more)
{
    if (text->length + more < text->capacity) return;
    text->capacity = MAX(2 * text->capacity, text->length + more + 1);
    char *grown = allocate(text->job, text->capacity, 1);
    text->bytes = text->length ? memcpy(grown, text->bytes, text->length) : grown;
}

void put_list(Text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    text_reserve(text, 2 * strlen(format) + 16); /* nearly always enough to format only once */
    size_t room = text->capacity - text->length;
    size_t length = (size_t)vsnprintf(text->bytes + text->length, room, format, arguments);
    if (length >= room) {
        text_reserve(text, length);
        vsnprintf(text->bytes + text->length, length + 1, format, again);
    }
    va_end(again);
    text->length += length;
}

void put(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_list(text, format, arguments);
    va_end(arguments);
}

void put_bytes(Text *text, const void *bytes, size_t length)
{
    text_reserve(text, length);
    if (length) memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void put_code_point(Text *text, uint32_t code)
{
    static const unsigned leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    put(text, "%c", leads[more] | code >> 6 * more);
    while (more--) put(text, "%c", 0x80 | (code >> 6 * more & 0x3F));
}

void put_item(Text *list, const char *item)
{
    put(list, "%s%s", list->length ? ", " : "", item);
}

void put_integers(Text *text, const int64_t *values, int count)
{
    for (int i = 0; i < count; i++) put(text, "%s%" PRId64, i ? ", " : "", values[i]);
}

const char *text_string(const Text *text)
{
    return text->bytes ? text->bytes : "";
}

char *formatted(Job *job, const char *format, ...)
{
    Text text = {job};
    va_list arguments;
    va_start(arguments, format);
    put_list(&text, format, arguments);
    va_end(arguments);
    return text.bytes;
}

bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool is_listed(const char *words, const char *word, size_t length)
{
    for (const char *at = words; length && (at = strchr(at, *word)); at++)
        if ((at == words || at[-1] == ' ') && strcspn(at, " ") == length && memcmp(at, word, length) == 0)
            return true;
    return false;
}

uint32_t text_hash(const char *text)
{
    uint32_t hash = 2166136261U;
    while (*text) hash = (hash ^ (unsigned char)*text++) * 16777619U;
    return hash;
}
