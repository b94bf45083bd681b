/* Prints how alike two sentences are, from -1 to 1. Each is given as its token numbers: "101 7592 102". */
#include "minilm.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TOKENS = 128, WIDTH = 384 };

static void embed_sentence(const char *sentence, float *vector)
{
    int64_t tokens[TOKENS] = {0};
    bool mask[TOKENS] = {0};
    const char *at = sentence;
    for (int i = 0; i < TOKENS; i++) {
        char *end = NULL;
        tokens[i] = strtoll(at, &end, 10);
        mask[i] = end != at;
        at = end + strspn(end, ", \t\r\n");
    }
    if (*at || !mask[0]) errx(1, "\"%s\" is not a list of 1 to %d token numbers", sentence, TOKENS);
    int status = embed(tokens, mask, vector);
    if (status == KILN_BAD_INDEX) errx(1, "\"%s\" has a token that is not in the vocabulary", sentence);
    if (status != KILN_OK) errx(1, "out of memory");
}

int main(int argc, char **argv)
{
    static float a[WIDTH], b[WIDTH];
    if (argc != 3) errx(2, "usage: %s TOKENS TOKENS", argv[0]);
    embed_sentence(argv[1], a);
    embed_sentence(argv[2], b);
    float cosine = 0;
    for (int i = 0; i < WIDTH; i++) cosine += a[i] * b[i];
    printf("%.4f\n", cosine);
    return 0;
}
