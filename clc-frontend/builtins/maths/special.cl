// The error and gamma functions.

// erfc(a) for a >= 0: e^(-a^2) times a rational function. The square's rounding error is put back.
#pragma builtin T in float double
static T gaussian_tail(T a) {
    a = __ir_min(FLOAT_OR_DOUBLE(10.5, 28), a);
    T square = a * a, ratio = erfc_numerator(a) / erfc_denominator(a);
    vec(T, 2) parts = exp_reduce(-square);
    ratio = __ir_fma(ratio, __ir_fma(-a, a, square), ratio);
    return __ir_scale(exp2_polynomial(parts.x) * ratio, parts.y);
}

#pragma builtin T in float double; half via float
T erfc(T x) {
    T tail = gaussian_tail(__ir_abs(x));
    return __ir_select(x < 0, 2 - tail, tail);
}

#pragma builtin T in float double; half via float
T erf(T x) {
    if (sizeof(T) == 4) {
        // At the limit the quotient has passed 1.
        float t = CLAMPED(x, -4.25, 4.25), z = t * t;
        return CLAMPED(t * (erf_numerator(z) / erf_denominator(z)), -1, 1);
    } else {
        T a = __ir_abs(x), result = __ir_select(a < 1, a * (T)erf_polynomial((double)(a * a)), 1 - gaussian_tail(a));
        return TIMES_SIGN(result, x);
    }
}

// `product` times r + k for each k in first..=last. Every factor is exact, and the product is carried in two parts.
#pragma builtin T in float double
static T rising_product(T product, T r, T first, T last) {
    T low = 0;
    for (T k = first; k <= last; k += 1) {
        T factor = r + k, next = product * factor;
        low = __ir_fma(low, factor, __ir_fma(product, factor, -next));
        product = next;
    }
    return __ir_abs(product + low);
}

// For x = n + r: |gamma(x) / gamma(1 + r)| if n > 0, and otherwise its inverse; times `scale`.
#pragma builtin T in float double
static T gamma_steps(T n, T r, T scale) {
    return rising_product(scale, r, __ir_select(n > 0, (T)1, n), __ir_select(n > 0, n - 1, (T)0));
}

// 1 or -1, or 0 at a pole.
#pragma builtin T in float double
static int gamma_sign(T x) {
    T below = __ir_floor(x);
    int sign = __ir_select(__ir_rint(below * (T)0.5) * 2 == below, 1, -1);
    return __ir_select(x > 0, 1, __ir_select(x > below, sign, 0));
}

// Steps to the interval around 1. The steps are scaled, as they overflow before the result does.
#pragma builtin T in float double; half via float
T tgamma(T x) {
    T nearest = __ir_rint(x), r = __ir_select(x == nearest, (T)0, x - nearest);
    T n = CLAMPED(nearest, FLOAT_OR_DOUBLE(-48, -192), FLOAT_OR_DOUBLE(38, 174));
    T scale = __ir_select(__ir_abs(n) > 8, FLOAT_OR_DOUBLE(0x1p-90, 0x1p-300), (T)1);
    T steps = gamma_steps(n, r, scale), reciprocal = __ir_fma(r, reciprocal_gamma_polynomial(r), (T)1);
    T result = __ir_select(n > 0, steps / reciprocal / scale, scale / (steps * reciprocal));
    int sign = gamma_sign(x);
    return __ir_select(sign != 0, result * (T)sign, __ir_select(x == 0, 1 / x, (T)NAN));
}

#pragma builtin T in float double; half via float
T lgamma(T x) {
    T a = __ir_abs(x);
    if (a < 8) {
        T n = __ir_rint(x), r = x - n, steps = log(gamma_steps(n, r, (T)1));
        return __ir_select(n > 0, steps, -steps) - log1p(r * reciprocal_gamma_polynomial(r)) + (T)0;
    }
    // Stirling's series, and for negative x the reflection formula.
    T inverse = 1 / a, series = __ir_fma(inverse, stirling_polynomial(inverse * inverse), (T)0.4189385332046727);
    T result = __ir_fma(a - (T)0.5, log(a) - 1, series);
    if (x < 0) {
        T sine = sinpi(a);
        result = __ir_select(sine == 0, (T)INFINITY, log((T)M_PI / __ir_abs(a * sine)) - result);
    }
    return __ir_select(a == (T)INFINITY, a, result);
}

#pragma builtin T in float double; half via float
T lgamma_r(T x, int *sign) {
    *sign = gamma_sign(x);
    return lgamma(x);
}

// erf(x) / x, in z = x^2, for |x| <= 4.
static float erf_numerator(float z) {
    float p = __ir_fma(1.98677867e-06f, z, 0.000284566428f);
    p = __ir_fma(p, z, 0.00388336391f);
    p = __ir_fma(p, z, 0.0531018004f);
    p = __ir_fma(p, z, 0.19354552f);
    return __ir_fma(p, z, 1.12837911f);
}

static float erf_denominator(float z) {
    float p = __ir_fma(3.742017e-05f, z, 0.00118557632f);
    p = __ir_fma(p, z, 0.0152072879f);
    p = __ir_fma(p, z, 0.115350179f);
    p = __ir_fma(p, z, 0.504857779f);
    return __ir_fma(p, z, 1.0f);
}

// The same for |x| <= 1.
static double erf_polynomial(double z) {
    double p = __ir_fma(-7.884771060729978e-10, z, 1.3766582435039732e-08);
    p = __ir_fma(p, z, -1.6218811946444548e-07);
    p = __ir_fma(p, z, 1.6448685489813158e-06);
    p = __ir_fma(p, z, -1.4924828252491944e-05);
    p = __ir_fma(p, z, 0.00012055298817389987);
    p = __ir_fma(p, z, -0.0008548326064632078);
    p = __ir_fma(p, z, 0.005223977607709271);
    p = __ir_fma(p, z, -0.026866170643087144);
    p = __ir_fma(p, z, 0.11283791670942123);
    p = __ir_fma(p, z, -0.3761263890318341);
    return __ir_fma(p, z, 1.1283791670955126);
}

// erfc(a) e^(a^2), from 0 until erfc(a) underflows.
static float erfc_numerator(float a) {
    float p = __ir_fma(0.0325555317f, a, 0.228155717f);
    p = __ir_fma(p, a, 0.729462802f);
    p = __ir_fma(p, a, 1.2364645f);
    return __ir_fma(p, a, 1.0f);
}

static double erfc_numerator(double a) {
    double p = __ir_fma(6.226998452546103e-05, a, 0.0011852848667143398);
    p = __ir_fma(p, a, 0.011044323860914654);
    p = __ir_fma(p, a, 0.06517506485287797);
    p = __ir_fma(p, a, 0.26642032311238933);
    p = __ir_fma(p, a, 0.7796751972587802);
    p = __ir_fma(p, a, 1.633713448292643);
    p = __ir_fma(p, a, 2.3732400030427923);
    p = __ir_fma(p, a, 2.190249786181342);
    return __ir_fma(p, a, 1.0);
}

static float erfc_denominator(float a) {
    float p = __ir_fma(0.0577024631f, a, 0.404422432f);
    p = __ir_fma(p, a, 1.32135236f);
    p = __ir_fma(p, a, 2.39789605f);
    p = __ir_fma(p, a, 2.36484408f);
    return __ir_fma(p, a, 1.0f);
}

static double erfc_denominator(double a) {
    double p = __ir_fma(0.00011037067386832705, a, 0.0021008627263773964);
    p = __ir_fma(p, a, 0.019630739698173097);
    p = __ir_fma(p, a, 0.11657022591385248);
    p = __ir_fma(p, a, 0.48195032300507296);
    p = __ir_fma(p, a, 1.4386477038724195);
    p = __ir_fma(p, a, 3.1221417398303895);
    p = __ir_fma(p, a, 4.84228230154122);
    p = __ir_fma(p, a, 5.117911777240877);
    p = __ir_fma(p, a, 3.3186289532768454);
    return __ir_fma(p, a, 1.0);
}

// (1 / gamma(1 + r) - 1) / r for |r| <= 1/2.
static float reciprocal_gamma_polynomial(float r) {
    float p = __ir_fma(-0.00108661863f, r, 0.00711155869f);
    p = __ir_fma(p, r, -0.00963906944f);
    p = __ir_fma(p, r, -0.0421816595f);
    p = __ir_fma(p, r, 0.166540191f);
    p = __ir_fma(p, r, -0.0420033783f);
    p = __ir_fma(p, r, -0.655878127f);
    return __ir_fma(p, r, 0.577215672f);
}

static double reciprocal_gamma_polynomial(double r) {
    double p = __ir_fma(5.348508312959625e-09, r, 4.28134482187492e-09);
    p = __ir_fma(p, r, -2.0591578329514816e-07);
    p = __ir_fma(p, r, 1.1340757668841703e-06);
    p = __ir_fma(p, r, -1.2503895690424292e-06);
    p = __ir_fma(p, r, -2.0135150151405963e-05);
    p = __ir_fma(p, r, 0.00012805026210798462);
    p = __ir_fma(p, r, -0.00021524162952531262);
    p = __ir_fma(p, r, -0.0011651675896974564);
    p = __ir_fma(p, r, 0.0072189432430831485);
    p = __ir_fma(p, r, -0.009621971527996808);
    p = __ir_fma(p, r, -0.04219773455540499);
    p = __ir_fma(p, r, 0.16653861138229445);
    p = __ir_fma(p, r, -0.042002635034097284);
    p = __ir_fma(p, r, -0.6558780715202539);
    return __ir_fma(p, r, 0.5772156649015329);
}

// x (ln gamma(x) - (x - 1/2) ln x + x - ln(2 pi) / 2), in z = 1 / x^2, for x >= 8.
static float stirling_polynomial(float z) { return __ir_fma(-0.00276265061f, z, 0.0833332762f); }

static double stirling_polynomial(double z) {
    double p = __ir_fma(-0.001633621859722621, z, 0.0008364674933283461);
    p = __ir_fma(p, z, -0.0005951898380125256);
    p = __ir_fma(p, z, 0.0007936505776981455);
    p = __ir_fma(p, z, -0.002777777777362846);
    return __ir_fma(p, z, 0.0833333333333331);
}
