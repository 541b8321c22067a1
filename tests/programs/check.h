// What the C tests share.
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures;

#define EXPECT(wanted, expression)                                                            \
    do {                                                                                      \
        long long got = (long long)(expression);                                              \
        if (got != (long long)(wanted)) {                                                     \
            printf("line %d: %s is %lld, not %s\n", __LINE__, #expression, got, #wanted);     \
            failures++;                                                                       \
        }                                                                                     \
    } while (0)

#define OK(expression) EXPECT(0, expression)
#define NEAR(wanted, expression) EXPECT(1, cabs((expression) - (wanted)) < 1e-3)

// exp(2 pi i turns)
static double complex wave(double turns) { return cexp(2 * M_PI * I * turns); }
