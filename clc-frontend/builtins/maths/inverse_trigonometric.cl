// Inverse sine, cosine and tangent. The helpers give the angle in the caller's unit, of which
// `radian` and `half_turn` say the size, so that the *pi functions are exact at multiples of a quarter.

// The arc sine of |x| up to 1/2; above that, half of its arc cosine.
#pragma builtin T in float double
static T small_arc_sine(T x) {
    T a = __ir_abs(x);
    bool large = a > (T)0.5;
    T z = __ir_select(large, __ir_fma(a, (T)-0.5, (T)0.5), a * a);
    T s = __ir_select(large, __ir_sqrt(z), a);
    return __ir_fma(s * z, asin_polynomial(z), s);
}

#pragma builtin T in float double
static T arc_sine(T x, T radian, T half_turn) {
    T angle = small_arc_sine(x);
    angle = __ir_select(__ir_abs(x) > (T)0.5, __ir_fma(angle, -2 * radian, half_turn * (T)0.5), angle * radian);
    return TIMES_SIGN(angle, x);
}

#pragma builtin T in float double
static T arc_cosine(T x, T radian, T half_turn) {
    T angle = TIMES_SIGN(small_arc_sine(x), x);
    T near_axis = __ir_fma(angle, 2 * radian, __ir_select(x < 0, half_turn, (T)0));
    return __ir_select(__ir_abs(x) > (T)0.5, near_axis, __ir_fma(angle, -radian, half_turn * (T)0.5));
}

// The angle of (x, y) in the first quadrant.
#pragma builtin T in float double
static T quadrant_angle(T y, T x, T radian, T half_turn) {
    bool steep = y > x;
    T q = __ir_select(steep, x, y) / __ir_select(steep, y, x), z = q * q;
    T angle = __ir_fma(q * z, atan_polynomial(z), q) * radian;
    // What rounding took from a quarter turn in radians.
    T tail = __ir_select(half_turn == 1, (T)0, FLOAT_OR_DOUBLE(-0x1.777a5cp-25, 0x1.1a62633145c07p-54));
    return __ir_select(steep, half_turn * (T)0.5 - (angle - tail), angle);
}

#pragma builtin T in float double
static T full_angle(T y, T x, T radian, T half_turn) {
    T a = __ir_abs(y), b = __ir_abs(x);
    // Two zeros, or two infinities, have no quotient.
    T diagonal = __ir_select(a == 0, (T)0, half_turn * (T)0.25);
    T angle = __ir_select(a == b, diagonal, quadrant_angle(a, b, radian, half_turn));
    angle = __ir_select((signed_of(T))BITS_OF(x) < 0, half_turn - angle, angle);
    return TIMES_SIGN(angle, y);
}

#pragma builtin T in float double; half via float
T asin(T x) { return arc_sine(x, (T)1, (T)M_PI); }

#pragma builtin T in float double; half via float
T asinpi(T x) { return arc_sine(x, (T)M_1_PI, (T)1); }

#pragma builtin T in float double; half via float
T acos(T x) { return arc_cosine(x, (T)1, (T)M_PI); }

#pragma builtin T in float double; half via float
T acospi(T x) { return arc_cosine(x, (T)M_1_PI, (T)1); }

#pragma builtin T in float double; half via float
T atan(T x) {
    // Programs compute pi as 4 atan(1).
    T a = __ir_abs(x), angle = __ir_select(a == 1, (T)M_PI_4, quadrant_angle(a, (T)1, (T)1, (T)M_PI));
    return TIMES_SIGN(angle, x);
}

#pragma builtin T in float double; half via float
T atanpi(T x) { return full_angle(x, (T)1, (T)M_1_PI, (T)1); }

#pragma builtin T in float double; half via float
T atan2(T y, T x) { return full_angle(y, x, (T)1, (T)M_PI); }

#pragma builtin T in float double; half via float
T atan2pi(T y, T x) { return full_angle(y, x, (T)M_1_PI, (T)1); }

// (asin(s) - s) / s^3, in z = s^2, for |s| <= 1/2.
static float asin_polynomial(float z) {
    float p = __ir_fma(0.0422119237f, z, 0.0241520591f);
    p = __ir_fma(p, z, 0.0454760417f);
    p = __ir_fma(p, z, 0.0749525204f);
    return __ir_fma(p, z, 0.166667536f);
}

static double asin_polynomial(double z) {
    double p = __ir_fma(0.031958895862992734, z, -0.016293815042196253);
    p = __ir_fma(p, z, 0.01957363070173755);
    p = __ir_fma(p, z, 0.006510998410898774);
    p = __ir_fma(p, z, 0.01217323463503296);
    p = __ir_fma(p, z, 0.013884607077833249);
    p = __ir_fma(p, z, 0.017359770045946223);
    p = __ir_fma(p, z, 0.02237175360642942);
    p = __ir_fma(p, z, 0.030381959327258106);
    p = __ir_fma(p, z, 0.044642856823591495);
    p = __ir_fma(p, z, 0.075000000003429);
    return __ir_fma(p, z, 0.16666666666665383);
}

// (atan(q) - q) / q^3, in z = q^2, for |q| <= 1.
static float atan_polynomial(float z) {
    float p = __ir_fma(-0.00482306723f, z, 0.0247360319f);
    p = __ir_fma(p, z, -0.0602060035f);
    p = __ir_fma(p, z, 0.0996868312f);
    p = __ir_fma(p, z, -0.140414074f);
    p = __ir_fma(p, z, 0.199742287f);
    return __ir_fma(p, z, -0.333323926f);
}

static double atan_polynomial(double z) {
    double p = __ir_fma(-2.025834779554016e-05, z, 0.0002230208889419967);
    p = __ir_fma(p, z, -0.0011640672512020754);
    p = __ir_fma(p, z, 0.003855969049241157);
    p = __ir_fma(p, z, -0.009184561039232757);
    p = __ir_fma(p, z, 0.01697805667609434);
    p = __ir_fma(p, z, -0.025826837617291234);
    p = __ir_fma(p, z, 0.034067858668898374);
    p = __ir_fma(p, z, -0.0409264207967526);
    p = __ir_fma(p, z, 0.04673951868310822);
    p = __ir_fma(p, z, -0.0523923397986536);
    p = __ir_fma(p, z, 0.05877308085262612);
    p = __ir_fma(p, z, -0.06665860437276762);
    p = __ir_fma(p, z, 0.07692212943169333);
    p = __ir_fma(p, z, -0.09090901236896516);
    p = __ir_fma(p, z, 0.11111110678867821);
    p = __ir_fma(p, z, -0.142857142713406);
    p = __ir_fma(p, z, 0.19999999999755172);
    return __ir_fma(p, z, -0.3333333333333186);
}
