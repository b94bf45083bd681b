/* One epoch of training on MNIST's IDX files. Prints the loss of each batch. */
#include "sgd.h"

#include <err.h>
#include <stdint.h>
#include <stdio.h>

enum { BATCH = 64, SIDE = 28, PIXELS = SIDE * SIDE, HIDDEN = 128, CLASSES = 10 };

static uint32_t big_endian_word(FILE *file)
{
    uint32_t word = 0;
    for (int i = 0; i < 4; i++) word = word << 8 | (uint8_t)fgetc(file);
    return word;
}

/* Opens a file of bytes shaped [count] or [count, SIDE, SIDE], and leaves it at the first of them. */
static FILE *open_idx(const char *path, uint32_t rank, uint32_t *count)
{
    FILE *file = fopen(path, "rb");
    if (!file) err(1, "%s", path);
    uint32_t magic = big_endian_word(file);
    if (magic >> 16 == 0x1F8B) errx(1, "%s is compressed: gunzip it first", path);
    if (magic != 0x800 + rank) errx(1, "%s is not an IDX file of %s", path, rank == 1 ? "labels" : "images");
    *count = big_endian_word(file);
    for (uint32_t axis = 1; axis < rank; axis++)
        if (big_endian_word(file) != SIDE) errx(1, "the images of %s are not %d x %d", path, SIDE, SIDE);
    return file;
}

static void draw_weights(float *weights, int count, float scale)
{
    uint32_t state = (uint32_t)count;
    for (int i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        weights[i] = ((float)(state >> 8) / 0x1p23F - 1) * scale;
    }
}

int main(int argc, char **argv)
{
    static uint8_t pixels[BATCH * PIXELS], labels[BATCH];
    static float x[BATCH * PIXELS], w1[PIXELS * HIDDEN], b1[HIDDEN], w2[HIDDEN * CLASSES], b2[CLASSES];
    if (argc != 3) errx(2, "usage: %s train-images-idx3-ubyte train-labels-idx1-ubyte", argv[0]);
    uint32_t count = 0, label_count = 0;
    FILE *images = open_idx(argv[1], 3, &count), *answers = open_idx(argv[2], 1, &label_count);
    if (count != label_count) errx(1, "there are %u images but %u labels", count, label_count);
    if (count < BATCH) errx(1, "a batch needs %d images", BATCH);
    draw_weights(w1, PIXELS * HIDDEN, 0.0625F);
    draw_weights(w2, HIDDEN * CLASSES, 0.125F);

    for (uint32_t batch = 0; batch < count / BATCH; batch++) {
        if (fread(pixels, sizeof pixels, 1, images) != 1) errx(1, "%s is cut short", argv[1]);
        if (fread(labels, sizeof labels, 1, answers) != 1) errx(1, "%s is cut short", argv[2]);
        for (int i = 0; i < BATCH; i++)
            if (labels[i] >= CLASSES) errx(1, "%s has the label %d", argv[2], labels[i]);
        for (int i = 0; i < BATCH * PIXELS; i++) x[i] = (float)pixels[i] / 255;
        float loss = 0;
        if (step(x, labels, 0.1F, w1, b1, w2, b2, &loss) != KILN_OK) errx(1, "out of memory");
        printf("%.6f\n", loss);
    }
    fclose(images);
    fclose(answers);
    return 0;
}
