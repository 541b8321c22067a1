// Powers and roots. x^y is 2^(y log2 x), which multiplies the logarithm's error by up to the
// largest exponent: so the logarithm is carried as a sum of two numbers.

// log2(x), as a high and a low part. With s = f / (2 + f), log2(1 + f) = 2 atanh(s) / ln 2.
#pragma builtin T in float double
static vec(T, 2) log2_in_two_parts(T x) {
    vec(T, 2) parts = log_reduce(x);
    T f = parts.x, e = parts.y, slope = (T)(2 * M_LOG2E);
    T reciprocal = 1 / (2 + f), s = f * reciprocal, z = s * s;
    T s_low = __ir_fma(-s, f, __ir_fma(s, (T)-2, f)) * reciprocal;
    T high = __ir_fma(s, slope, e);
    T low = __ir_fma(s_low, __ir_fma(z, slope, slope), __ir_fma(s, slope, e - high));
    T series = log2_polynomial(z);
    if (sizeof(T) == 8) {
        // Double's exponents are so large that the cubic term needs two parts as well.
        T cubic = (T)0.9617966939259756, cube = z * s;
        T cube_low = __ir_fma(__ir_fma(s, s, -z), s, __ir_fma(z, s, -cube));
        T with_cubic = __ir_fma(cube, cubic, high);
        low += __ir_fma(cube_low, cubic, __ir_fma(cube, cubic, high - with_cubic));
        high = with_cubic;
        series = __ir_fma(z, series, (T)0x1.d27f05548af0cp-55);
    }
    low = __ir_fma(s, __ir_fma(z, series, 2 * LOG2E_TAIL), low);
    T sum = high + low;
    return PAIR_OF(__ir_select(__ir_abs(e) < (T)INFINITY, sum, e), low - (sum - high));
}

// 2^(y * logarithm + small).
#pragma builtin T in float double
static T exp2_of_product(T y, T logarithm, T small) {
    T product = y * logarithm, limit = FLOAT_OR_DOUBLE(160, 1100);
    T n = __ir_rint(CLAMPED(product, -limit, limit));
    T r = __ir_fma(y, logarithm, -n) + small;
    return __ir_scale(exp2_polynomial(__ir_select(__ir_abs(product) > limit, (T)0, r)), n);
}

// x^y for x >= 0, and otherwise NaN, as are 0^0, inf^0 and 1^inf.
#pragma builtin T in float double; half via float
T powr(T x, T y) {
    if (sizeof(T) == 4 && __unsafe_math) return exp2(y * log2(x));
    else {
        vec(T, 2) logarithm = log2_in_two_parts(x);
        return exp2_of_product(y, logarithm.x, y * logarithm.y);
    }
}

#pragma builtin T in float double; half via float
T pow(T x, T y) {
    // Programs often write squares and cubes this way, with a constant: then only this arm is kept.
    if (y == 2 || y == 3) return x * x * __ir_select(y == 3, x, (T)1);
    T magnitude = __ir_abs(x), largest = FLOAT_OR_DOUBLE(FLT_MAX, DBL_MAX);
    T result = powr(magnitude, CLAMPED(y, -largest, largest));
    bool integer = __ir_rint(y) == y, even = __ir_rint(y * (T)0.5) * 2 == y;
    result = __ir_select(integer & !even, TIMES_SIGN(result, x), result);
    result = __ir_select((x < 0) & (magnitude < (T)INFINITY) & !integer, (T)NAN, result);
    return __ir_select((x == 1) | (y == 0), (T)1, result);
}

#pragma builtin T in float double; half via float
T pown(T x, int n) {
    if (n == 2 || n == 3) return x * x * __ir_select(n == 3, x, (T)1);
    // A float holds only the leading bits of a large n.
    int rest = n % 256;
    T y = (T)n, y_low = ((T)(n - rest) - y) + (T)rest;
    vec(T, 2) logarithm = log2_in_two_parts(__ir_abs(x));
    T result = exp2_of_product(y, logarithm.x, __ir_fma(y_low, logarithm.x, y * logarithm.y));
    result = __ir_select((n & 1) != 0, TIMES_SIGN(result, x), result);
    return __ir_select(n == 0, (T)1, result);
}

#pragma builtin T in float double; half via float
T rootn(T x, int n) {
    T y = 1 / (T)n, y_low = __ir_fma(-y, (T)n, (T)1) * y;
    vec(T, 2) logarithm = log2_in_two_parts(__ir_abs(x));
    T result = exp2_of_product(y, logarithm.x, __ir_fma(y_low, logarithm.x, y * logarithm.y));
    bool odd = (n & 1) != 0;
    result = __ir_select(odd, TIMES_SIGN(result, x), result);
    return __ir_select((n == 0) | ((x < 0) & !odd), (T)NAN, result);
}

#pragma builtin T in float double; half via float
T sqrt(T x) { return __ir_sqrt(x); }

#pragma builtin T in float double; half via float
T rsqrt(T x) { return __ir_rsqrt(x); }

// An estimate, and one step of Newton's method.
#pragma builtin T in float double; half via float
T cbrt(T x) {
    T magnitude = __ir_abs(x), third = (T)(1.0 / 3);
    T root = exp2(log2(magnitude) * third);
    root = __ir_fma(magnitude / (root * root) - root, third, root);
    return __ir_select((magnitude > 0) & (magnitude < (T)INFINITY), TIMES_SIGN(root, x), x);
}

// Scaled so that the larger square neither overflows nor underflows.
#pragma builtin T in float double; half via float
T hypot(T x, T y) {
    T a = __ir_abs(x), b = __ir_abs(y), larger = __ir_max(a, b);
    T threshold = FLOAT_OR_DOUBLE(0x1p40, 0x1p400), step = FLOAT_OR_DOUBLE(0x1p90, 0x1p600);
    T scale = __ir_select(larger > threshold, 1 / step, __ir_select(larger < 1 / threshold, step, (T)1));
    T inverse = FROM_BITS(2 * BITS_OF(1) - BITS_OF(scale));
    T u = a * scale, v = b * scale;
    T result = __ir_sqrt(__ir_fma(u, u, v * v)) * inverse;
    return __ir_select((a == (T)INFINITY) | (b == (T)INFINITY), (T)INFINITY, result);
}

// 2 atanh(s) / ln 2 in z = s^2: from the cubic term on, over s^3, for float, and from the next, over s^5, for double.
static float log2_polynomial(float z) {
    float p = __ir_fma(0.430902958f, z, 0.576756477f);
    return __ir_fma(p, z, 0.961798251f);
}

static double log2_polynomial(double z) {
    double p = __ir_fma(0.19038633485510612, z, 0.19125507735479888);
    p = __ir_fma(p, z, 0.22198400070051072);
    p = __ir_fma(p, z, 0.26230770107666734);
    p = __ir_fma(p, z, 0.32059890227393756);
    p = __ir_fma(p, z, 0.41219858309193896);
    return __ir_fma(p, z, 0.577078016355618);
}
