/* Prints the objects that YOLOv5n finds in an image, the surest first. */
#include "image.h"
#include "yolov5n.h"

#include <math.h>

enum { SIZE = 640, BOXES = 3 * (80 * 80 + 40 * 40 + 20 * 20), CLASSES = 80, MOST_OBJECTS = 20 };

typedef struct {
    float centre[2], size[2], confidence, scores[CLASSES];
} Box;

static float overlap(const Box *a, const Box *b)
{
    float shared = 1;
    for (int i = 0; i < 2; i++) {
        float reach = (a->size[i] + b->size[i]) / 2 - fabsf(a->centre[i] - b->centre[i]);
        shared *= fmaxf(0, fminf(reach, fminf(a->size[i], b->size[i])));
    }
    return shared / (a->size[0] * a->size[1] + b->size[0] * b->size[1] - shared);
}

int main(int argc, char **argv)
{
    static uint8_t pixels[SIZE * SIZE * 3];
    static float image[3 * SIZE * SIZE];
    static Box boxes[BOXES];
    static int classes[BOXES];
    if (argc != 2) errx(2, "usage: %s IMAGE.ppm", argv[0]);
    read_image(argv[1], SIZE, pixels);
    if (prepare(pixels, image) != KILN_OK || detect(image, (float *)boxes) != KILN_OK)
        errx(1, "out of memory");

    for (int i = 0; i < BOXES; i++) {
        for (int c = 1; c < CLASSES; c++)
            if (boxes[i].scores[c] > boxes[i].scores[classes[i]]) classes[i] = c;
        boxes[i].confidence *= boxes[i].scores[classes[i]];
    }
    for (int found = 0; found < MOST_OBJECTS; found++) {
        int best = 0;
        for (int i = 1; i < BOXES; i++)
            if (boxes[i].confidence > boxes[best].confidence) best = i;
        Box *box = &boxes[best];
        if (box->confidence < 0.25F) break;
        printf("class %d: %.4f, %.0f x %.0f at (%.0f, %.0f)\n", classes[best], box->confidence, box->size[0],
               box->size[1], box->centre[0], box->centre[1]);
        box->confidence = 0;
        for (int i = 0; i < BOXES; i++)
            if (classes[i] == classes[best] && overlap(box, &boxes[i]) > 0.45F) boxes[i].confidence = 0;
    }
    return 0;
}
