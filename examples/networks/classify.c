/* Prints an image's five likeliest ImageNet classes, by number. NETWORK is "resnet18.h" or "vit.h". */
#include NETWORK
#include "image.h"

#include <math.h>

enum { SIZE = 224, CLASSES = 1000 };

int main(int argc, char **argv)
{
    static uint8_t pixels[SIZE * SIZE * 3];
    static float image[3 * SIZE * SIZE], scores[CLASSES];
    if (argc != 2) errx(2, "usage: %s IMAGE.ppm", argv[0]);
    read_image(argv[1], SIZE, pixels);
    if (prepare(pixels, image) != KILN_OK || classify(image, scores) != KILN_OK) errx(1, "out of memory");

    for (int rank = 0; rank < 5; rank++) {
        int best = 0;
        for (int i = 1; i < CLASSES; i++)
            if (scores[i] > scores[best]) best = i;
        printf("class %d: %.4f\n", best, scores[best]);
        scores[best] = -INFINITY;
    }
    return 0;
}
