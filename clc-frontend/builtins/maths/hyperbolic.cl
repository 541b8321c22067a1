// Hyperbolic functions and their inverses.

// e^|x| / 2, which stays finite as long as cosh(x) does.
#pragma builtin T in float double
static T half_of_exp(T x) {
    vec(T, 2) parts = exp_reduce(__ir_min(FLOAT_OR_DOUBLE(90, 711), __ir_abs(x)));
    return __ir_scale(exp2_polynomial(parts.x), parts.y - 1);
}

#pragma builtin T in float double; half via float
T cosh(T x) {
    T rising = half_of_exp(x);
    return rising + (T)0.25 / rising;
}

#pragma builtin T in float double; half via float
T sinh(T x) {
    T a = __ir_abs(x), z = a * a, rising = half_of_exp(x);
    T result = __ir_select(a < 1, __ir_fma(a * z, sinh_polynomial(z), a), rising - (T)0.25 / rising);
    return TIMES_SIGN(result, x);
}

// t / (t + 2), with t = e^(2 |x|) - 1.
#pragma builtin T in float double; half via float
T tanh(T x) {
    T a = __ir_min((T)20, __ir_abs(x));
    vec(T, 2) parts = expm1_reduce(a + a, 0);
    T t = __ir_fma(parts.y, parts.x, parts.y - 1);
    return TIMES_SIGN(t / (t + 2), x);
}

// Past this, asinh(x) and acosh(x) are ln(2 x), and x^2 might overflow.
#define HYPERBOLA_IS_STRAIGHT ((T)0x1p52)

#pragma builtin T in float double; half via float
T asinh(T x) {
    T a = __ir_abs(x), excess = __ir_fma(a, a / (1 + __ir_sqrt(__ir_fma(a, a, (T)1))), a);
    bool large = a > HYPERBOLA_IS_STRAIGHT;
    T result = log1p_doubled(__ir_select(large, a, excess), __ir_select(large, (T)1, (T)0));
    return TIMES_SIGN(result, x);
}

#pragma builtin T in float double; half via float
T acosh(T x) {
    T t = x - 1, excess = t + __ir_sqrt(__ir_fma(t, t, t + t));
    bool large = x > HYPERBOLA_IS_STRAIGHT;
    T result = log1p_doubled(__ir_select(large, x, excess), __ir_select(large, (T)1, (T)0));
    return __ir_select(x < 1, (T)NAN, result);
}

#pragma builtin T in float double; half via float
T atanh(T x) {
    T a = __ir_abs(x), result = (T)0.5 * log1p_doubled((a + a) / (1 - a), (T)0);
    return TIMES_SIGN(result, x);
}

// (sinh(x) - x) / x^3, in z = x^2, for |x| <= 1.
static float sinh_polynomial(float z) {
    float p = __ir_fma(0.000203766322f, z, 0.00833022315f);
    return __ir_fma(p, z, 0.166667178f);
}

static double sinh_polynomial(double z) {
    double p = __ir_fma(7.775688104852821e-13, z, 1.6056687155358773e-10);
    p = __ir_fma(p, z, 2.5052130675400984e-08);
    p = __ir_fma(p, z, 2.755731910848452e-06);
    p = __ir_fma(p, z, 0.00019841269841589247);
    p = __ir_fma(p, z, 0.008333333333332915);
    return __ir_fma(p, z, 0.16666666666666669);
}
