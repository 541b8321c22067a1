// Exponentials. Each writes its result as 2^n * 2^r, with n an integer and |r| <= 1/2.

#define LOG2E_TAIL FLOAT_OR_DOUBLE(0x1.4ae0cp-26, 0x1.777d0ffda0d24p-56)

// r and n for e^x. The caller clamps x.
#pragma builtin T in float double
static vec(T, 2) exp_reduce(T x) {
    T n = __ir_fma(x, (T)M_LOG2E, ROUNDER) - ROUNDER;
    return PAIR_OF(__ir_fma(x, LOG2E_TAIL, __ir_fma(x, (T)M_LOG2E, -n)), n);
}

#pragma builtin T in float double; half via float
T exp(T x) {
    vec(T, 2) parts = exp_reduce(CLAMPED(x, FLOAT_OR_DOUBLE(-104, -746), FLOAT_OR_DOUBLE(89, 710)));
    if (sizeof(T) == 4) return __ir_scale((T)exp2_short_polynomial((float)parts.x), parts.y);
    else return __ir_scale(exp2_polynomial(parts.x), parts.y);
}

#pragma builtin T in float double; half via float
T exp2(T x) {
    x = CLAMPED(x, FLOAT_OR_DOUBLE(-151, -1076), EXPONENT_BIAS + 2);
    T n = __ir_rint(x), r = x - n;
    if (sizeof(T) == 4) return __ir_scale((T)exp2_short_polynomial((float)r), n);
    else return __ir_scale(exp2_polynomial(r), n);
}

#pragma builtin T in float double; half via float
T exp10(T x) {
    x = CLAMPED(x, FLOAT_OR_DOUBLE(-46, -324), FLOAT_OR_DOUBLE(39, 309));
    T log2_10 = (T)3.321928094887362;
    T n = __ir_fma(x, log2_10, ROUNDER) - ROUNDER;
    T r = __ir_fma(x, log2_10, -n);
    r = __ir_fma(x, FLOAT_OR_DOUBLE(0x1.2f346ep-24, 0x1.7f2495fb7fa6dp-53), r);
    return __ir_scale(exp2_polynomial(r), n);
}

// e^r - 1 and 2^(n + shift), where x = n ln 2 + r. The caller keeps that power of two normal.
#pragma builtin T in float double
static vec(T, 2) expm1_reduce(T x, int shift) {
    T rounder = ROUNDER + (T)(EXPONENT_BIAS + shift);
    T rounded = __ir_fma(x, (T)M_LOG2E, rounder);
    T minus_n = rounder - rounded;
    T r = __ir_fma(minus_n, (T)M_LN2, x);
    r = __ir_fma(minus_n, FLOAT_OR_DOUBLE(-0x1.05c61p-29, 0x1.abc9e3b39803fp-56), r);
    return PAIR_OF(__ir_fma(r * r, expm1_polynomial(r), r), FROM_BITS(BITS_OF(rounded) << FRACTION_WIDTH));
}

// Forms half of the result, since 2^n overflows before the result does.
#pragma builtin T in float double; half via float
T expm1(T x) {
    vec(T, 2) parts = expm1_reduce(CLAMPED(x, -40, FLOAT_OR_DOUBLE(89, 710)), -1);
    T result = __ir_fma(parts.y, parts.x, parts.y - (T)0.5) * 2;
    return __ir_select(__ir_abs(x) < (T)0x1p-60, x, result);
}

// 2^r for |r| <= 1/2, within 1.9 ULP before rounding.
static float exp2_short_polynomial(float r) {
    float p = __ir_fma(0.00132855435f, r, 0.00967131089f);
    p = __ir_fma(p, r, 0.0555068366f);
    p = __ir_fma(p, r, 0.240222484f);
    p = __ir_fma(p, r, 0.693147004f);
    return __ir_fma(p, r, 1.0f);
}

// 2^r for |r| <= 1/2.
static float exp2_polynomial(float r) {
    float p = __ir_fma(0.000153797009f, r, 0.00133913138f);
    p = __ir_fma(p, r, 0.00961831491f);
    p = __ir_fma(p, r, 0.0555035882f);
    p = __ir_fma(p, r, 0.240226492f);
    p = __ir_fma(p, r, 0.693147182f);
    return __ir_fma(p, r, 1.0f);
}

static double exp2_polynomial(double r) {
    double p = __ir_fma(4.438870576655034e-10, r, 7.073239534393848e-09);
    p = __ir_fma(p, r, 1.0178160027192738e-07);
    p = __ir_fma(p, r, 1.3215438803584897e-06);
    p = __ir_fma(p, r, 1.5252733633981832e-05);
    p = __ir_fma(p, r, 0.0001540353044908702);
    p = __ir_fma(p, r, 0.001333355814654626);
    p = __ir_fma(p, r, 0.00961812910760158);
    p = __ir_fma(p, r, 0.05550410866482172);
    p = __ir_fma(p, r, 0.24022650695910108);
    p = __ir_fma(p, r, 0.6931471805599453);
    return __ir_fma(p, r, 1.0);
}

// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
static float expm1_polynomial(float r) {
    float p = __ir_fma(0.00138815097f, r, 0.00836601201f);
    p = __ir_fma(p, r, 0.0416673049f);
    p = __ir_fma(p, r, 0.166665494f);
    return __ir_fma(p, r, 0.49999997f);
}

static double expm1_polynomial(double r) {
    double p = __ir_fma(2.504714198270936e-08, r, 2.762539918602699e-07);
    p = __ir_fma(p, r, 2.7557415817198223e-06);
    p = __ir_fma(p, r, 2.4801507055231456e-05);
    p = __ir_fma(p, r, 0.00019841269732913521);
    p = __ir_fma(p, r, 0.0013888888930016078);
    p = __ir_fma(p, r, 0.00833333333336511);
    p = __ir_fma(p, r, 0.04166666666658041);
    p = __ir_fma(p, r, 0.16666666666666677);
    return __ir_fma(p, r, 0.5000000000000006);
}
