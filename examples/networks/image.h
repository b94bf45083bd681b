#ifndef IMAGE_H
#define IMAGE_H

#include <ctype.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>

/* The next number of a PPM header and the white space after it, or -1. */
static int header_number(FILE *file)
{
    int c = fgetc(file), number = -1;
    for (int comment = 0; c != EOF && (comment || c == '#' || isspace(c)); c = fgetc(file))
        comment = c == '#' || (comment && c != '\n');
    for (; isdigit(c) && number < 100000; c = fgetc(file)) number = (number < 0 ? 0 : 10 * number) + c - '0';
    return number;
}

/* Reads a square binary PPM of 8 bits a channel, or ends the program. */
static void read_image(const char *path, int side, uint8_t *pixels)
{
    FILE *file = fopen(path, "rb");
    if (!file) err(1, "%s", path);
    if (fgetc(file) != 'P' || fgetc(file) != '6') errx(1, "%s is not a binary PPM image", path);
    int width = header_number(file), height = header_number(file), brightest = header_number(file);
    if (width != side || height != side || brightest != 255)
        errx(1, "%s must be %d x %d pixels, with 8 bits a channel", path, side, side);
    if (fread(pixels, 3 * (size_t)side, (size_t)side, file) != (size_t)side) errx(1, "%s is cut short", path);
    fclose(file);
}

#endif
