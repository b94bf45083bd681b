/* For a kernel with too many arguments to test each pair in line. */
typedef struct {
    size_t bytes;
    bool written, gaps;
} kiln_span;

static bool kiln_any_overlap(const void *const *starts, const kiln_span *spans, int count)
{
    for (int a = 0; a < count; a++)
        for (int b = 0; spans[a].written && b < count; b++) {
            bool gaps = spans[a].gaps || spans[b].gaps;
            if (a != b &&
                KILN_OVERLAPS(starts[a], gaps ? 1 : spans[a].bytes, starts[b], gaps ? 1 : spans[b].bytes))
                return 1;
        }
    return 0;
}
