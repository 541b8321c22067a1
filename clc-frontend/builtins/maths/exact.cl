// Functions whose results are exact or correctly rounded.

#pragma builtin T in float double; half via float
T fabs(T x) { return __ir_abs(x); }

#pragma builtin T in float double; half via float
T copysign(T x, T y) { return TIMES_SIGN(__ir_abs(x), y); }

#pragma builtin T in float double; half via float
T floor(T x) { return __ir_floor(x); }

#pragma builtin T in float double; half via float
T ceil(T x) { return __ir_ceil(x); }

#pragma builtin T in float double; half via float
T trunc(T x) { return __ir_trunc(x); }

#pragma builtin T in float double; half via float
T rint(T x) { return __ir_rint(x); }

// Adds the number just below 1/2, since 1/2 itself would carry that number up to 1.
#pragma builtin T in float double; half via float
T round(T x) { return __ir_trunc(x + TIMES_SIGN(FROM_BITS(BITS_OF(0.5) - 1), x)); }

#pragma builtin T in float double
T fma(T a, T b, T c) { return __ir_fma(a, b, c); }

#pragma builtin T in float double; half via float
T mad(T a, T b, T c) { return __ir_mul_add(a, b, c); }

#pragma builtin T in float double; half via float
T fmin(T x, T y) {
    if (__finite_math) return __ir_min(x, y);
    else return __ir_select(y != y, x, __ir_min(x, y));
}

#pragma builtin T in float double; half via float
T fmax(T x, T y) {
    if (__finite_math) return __ir_max(x, y);
    else return __ir_select(y != y, x, __ir_max(x, y));
}

#pragma builtin T in float double; half via float
T minmag(T x, T y) {
    T a = __ir_abs(x), b = __ir_abs(y);
    return __ir_select(a < b, x, __ir_select(b < a, y, fmin(x, y)));
}

#pragma builtin T in float double; half via float
T maxmag(T x, T y) {
    T a = __ir_abs(x), b = __ir_abs(y);
    return __ir_select(a > b, x, __ir_select(b > a, y, fmax(x, y)));
}

// A NaN fails the comparison and leaves through the subtraction.
#pragma builtin T in float double; half via float
T fdim(T x, T y) { return __ir_select(x <= y, (T)0, x - y); }

// x - floor(x), but no more than `below_one`.
#pragma builtin T in float double
static T fraction_up_to(T x, T below_one) {
    T fraction = __ir_min(below_one, x - __ir_floor(x));
    return __ir_select((x == 0) | (__ir_abs(x) == (T)INFINITY), TIMES_SIGN(0, x), fraction);
}

#pragma builtin T in float double
T fract(T x, T *whole) {
    *whole = __ir_floor(x);
    return fraction_up_to(x, FROM_BITS(BITS_OF(1) - 1));
}

#pragma builtin T in float double
T modf(T x, T *whole) {
    T truncated = __ir_trunc(x);
    *whole = truncated;
    return copysign(__ir_select(x == truncated, (T)0, x - truncated), x);
}

#pragma builtin T in float double; half via float
T frexp(T x, int *exponent) {
    T a = __ir_abs(x);
    bool denormal = a < SMALLEST_NORMAL, ordinary = (a > 0) & (a < (T)INFINITY);
    unsigned_of(T) bits = BITS_OF(__ir_select(denormal, x * (T)0x1p64, x));
    int biased = (int)((bits & EXPONENT_FIELD) >> FRACTION_WIDTH);
    *exponent = __ir_select(ordinary, biased - __ir_select(denormal, EXPONENT_BIAS + 63, EXPONENT_BIAS - 1), 0);
    return __ir_select(ordinary, FROM_BITS((bits & ~EXPONENT_FIELD) | BITS_OF(0.5)), x);
}

#pragma builtin T in float double; half via float
int ilogb(T x) {
    int exponent;
    frexp(x, &exponent);
    int not_finite = __ir_select(x != x, FP_ILOGBNAN, INT_MAX);
    return __ir_select(x == 0, FP_ILOGB0, __ir_select(__ir_abs(x) < (T)INFINITY, exponent - 1, not_finite));
}

#pragma builtin T in float double; half via float
T logb(T x) {
    T a = __ir_abs(x);
    return __ir_select(a == 0, (T)-INFINITY, __ir_select(a < (T)INFINITY, (T)ilogb(x), a));
}

// Three factors span the whole range. The largest comes last, so a result that is not zero is rounded only once.
#pragma builtin T in float double; half via float
T ldexp(T x, int n) {
    int last = __ir_max(__ir_min(n, EXPONENT_BIAS), 1 - EXPONENT_BIAS);
    int middle = __ir_max(__ir_min(n - last, EXPONENT_BIAS), 1 - EXPONENT_BIAS);
    int first = __ir_max(__ir_min(n - last - middle, EXPONENT_BIAS), 1 - EXPONENT_BIAS);
    return x * POWER_OF_TWO(first) * POWER_OF_TWO(middle) * POWER_OF_TWO(last);
}

#pragma builtin T in floats
T nextafter(T x, T y) {
    unsigned_of(T) sign = (unsigned_of(T))1 << (8 * sizeof(T) - 1), bits = __as(unsigned_of(T), x);
    unsigned_of(T) next = __ir_select((y > x) == (x > 0), bits + 1, bits - 1);
    if (x == 0) next = (__as(unsigned_of(T), y) & sign) | 1;
    return __ir_select(x == y, y, __ir_select((x != x) | (y != y), (T)(x + y), __as(T, next)));
}

#pragma builtin
float nan(uint code) { return __as(float, code | 0x7fc00000u); }

#pragma builtin
double nan(ulong code) { return __as(double, code | 0x7ff8000000000000ul); }

// One digit of a long division, with a quotient small enough to be off by at most one: the remainder and the digit.
#pragma builtin T in float double
static vec(T, 2) division_step(T a, T b) {
    T digit = __ir_trunc(a / b), rest = __ir_select(a < b, a, __ir_fma(-digit, b, a));
    return PAIR_OF(__ir_select(rest < 0, rest + b, rest), __ir_select(rest < 0, digit - 1, digit));
}

// The exact remainder of a / b, and the quotient's last digit in a base that is a power of two. Neither is negative.
#pragma builtin T in float double
static vec(T, 2) long_division(T a, T b) {
    T base = FLOAT_OR_DOUBLE(0x1p22, 0x1p30);
    if (RARELY((a > b * base) & (b > 0))) {
        T divisor = b;
        while (a > divisor * base) divisor *= base;
        for (; divisor > b; divisor *= 1 / base) a = division_step(a, divisor).x;
    }
    return division_step(a, b);
}

#pragma builtin T in float double; half via float
T fmod(T x, T y) {
    T rest = long_division(__ir_abs(x), __ir_abs(y)).x;
    return TIMES_SIGN(rest, x);
}

#pragma builtin T in float double; half via float
T remquo(T x, T y, int *quotient) {
    T b = __ir_abs(y);
    vec(T, 2) parts = long_division(__ir_abs(x), b);
    T rest = parts.x, to_next = b - rest;
    int digit = (int)__ir_select(rest == rest, parts.y, (T)0);
    bool up = (rest > to_next) | ((rest == to_next) & ((digit & 1) != 0));
    digit = (digit + up) & 127;
    *quotient = __ir_select((signed_of(T))(BITS_OF(x) ^ BITS_OF(y)) < 0, -digit, digit);
    return TIMES_SIGN(__ir_select(up, -to_next, rest), x);
}

#pragma builtin T in float double; half via float
T remainder(T x, T y) {
    int quotient;
    return remquo(x, y, &quotient);
}
