/* Values as text, for f-strings, `%` and `str`. Only what can be spelled exactly as Python does. */
#include "gen/front/python.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The fewest digits that read back as `real`, and the power of ten of the first. */
static const char *shortest_digits(Evaluator *ev, double real, int *power)
{
    for (int count = 1;; count++) {
        const char *printed = formatted(ev->job, "%.*e", count - 1, real), *exponent = strrchr(printed, 'e');
        *power = (int)strtol(exponent + 1, NULL, 10);
        if (strtod(printed, NULL) == real || count == 17)
            return formatted(ev->job, "%c%.*s", printed[0], count - 1, exponent - (count - 1));
    }
}

static void put_real(Evaluator *ev, Text *out, double real)
{
    if (signbit(real) && !isnan(real)) put(out, "-");
    if (!isfinite(real)) {
        put(out, isnan(real) ? "nan" : "inf");
        return;
    }
    int power = 0;
    const char *digits = shortest_digits(ev, fabs(real), &power), *zeros = "0000000000000000";
    int count = (int)strlen(digits);
    if (power < -4 || power >= 16)
        put(out, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, power);
    else if (power < 0)
        put(out, "0.%.*s%s", -power - 1, zeros, digits);
    else if (power + 1 >= count)
        put(out, "%s%.*s.0", digits, power + 1 - count, zeros);
    else
        put(out, "%.*s.%s", power + 1, digits, digits + power + 1);
}

static void put_sequence(Evaluator *ev, Text *out, Value value)
{
    Values items = read_items(ev, value);
    guard_stack(ev->job, &ev->stack, ev->at.place);
    put(out, value.kind == VALUE_LIST ? "[" : "(");
    EACH(item, items) {
        const char *quote = item->kind == VALUE_STRING ? "'" : "";
        put(out, "%s%s", item == items.at ? "" : ", ", quote);
        put_value(ev, out, *item, NULL);
        put(out, "%s", quote);
    }
    put(out, value.kind == VALUE_LIST ? "]" : items.count == 1 ? ",)" : ")");
}

void put_value(Evaluator *ev, Text *out, Value value, const char *format)
{
    spend_effort(ev, value.kind == VALUE_FLOAT ? 100 : 4);
    if (value.kind == VALUE_VARYING) known_number(ev, value);
    if (format && *format) {
        size_t digits = strspn(format, "0123456789");
        if (!is_integer(value) || digits > 3 || (format[digits] && strcmp(format + digits, "d") != 0))
            refuse(ev, "plans format only integers, as in '02d', and not %s as '%s'", describe(ev, value),
                   format);
        put(out, format[0] == '0' ? "%0*" PRId64 : "%*" PRId64, (int)strtol(format, NULL, 10), value.integer);
    } else if (value.kind == VALUE_STRING) {
        expect_bytes(ev, (int64_t)(out->length + strlen(value.string)), 2);
        put_bytes(out, value.string, strlen(value.string));
    } else if (value.kind == VALUE_INT) {
        put(out, "%" PRId64, value.integer);
    } else if (value.kind == VALUE_FLOAT) {
        put_real(ev, out, value.real);
    } else if (value.kind == VALUE_BOOL || value.kind == VALUE_NONE) {
        put(out, value.kind == VALUE_NONE ? "None" : value.integer ? "True" : "False");
    } else if (is_sequence(value)) {
        put_sequence(ev, out, value);
    } else if (value.kind == VALUE_TYPE) {
        put(out, "%s", array_spelling(ev->job, value.type->type, value.type->shape));
    } else {
        refuse(ev, "%s cannot be put in a string", describe(ev, value));
    }
}

Value percent_format(Evaluator *ev, const char *pattern, Value arguments)
{
    Values items = arguments.kind == VALUE_TUPLE ? arguments.sequence->items : (Values){&arguments, 1};
    Text out = {ev->job};
    int used = 0;
    for (const char *at = pattern; *at; at++) {
        spend_effort(ev, 1);
        if (*at != '%' || *++at == '%') {
            put_bytes(&out, at, 1);
            continue;
        }
        int digits = (int)strspn(at, "0123456789");
        if (at[digits] != 'd' && *at != 's') refuse(ev, "plans format with '%%d' and '%%s' only");
        if (used == items.count) refuse(ev, "the format has more fields than there are values");
        put_value(ev, &out, items.at[used++], *at == 's' ? NULL : formatted(ev->job, "%.*sd", digits, at));
        at += digits;
    }
    if (used < items.count) refuse(ev, "the format has fewer fields than there are values");
    return STRING_VALUE(text_string(&out));
}
