/* Strings in the arena. */
#ifndef KILN_IR_TEXT_H
#define KILN_IR_TEXT_H

#include "ir/job.h"

#include <stdarg.h>

/* Start one with `Text text = {job}`. */
typedef struct {
    Job *job;
    char *bytes;
    size_t length, capacity;
} Text;

void put(Text *text, const char *format, ...) PRINTF_LIKE(2);
void put_list(Text *text, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));
void put_bytes(Text *text, const void *bytes, size_t length);
/* Makes room for `more` bytes at once, where growing by steps would leave large copies behind. */
void text_reserve(Text *text, size_t more);
void put_code_point(Text *text, uint32_t code); /* as UTF-8 */
/* The next of a list with commas, which is all that `list` holds. */
void put_item(Text *list, const char *item);
/* "2, 3, 4" */
void put_integers(Text *text, const int64_t *values, int count);
const char *text_string(const Text *text);

char *formatted(Job *job, const char *format, ...) PRINTF_LIKE(2);
typedef LIST(const char *) Strings;

bool starts_with(const char *text, const char *start);
/* Whether the first `length` bytes of `word` are one of `words`, which have spaces between them. */
bool is_listed(const char *words, const char *word, size_t length);
/* FNV-1a. Files hold these, so it never changes. */
uint32_t text_hash(const char *text);

#endif
