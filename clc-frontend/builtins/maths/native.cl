// The native_* and half_* functions. Programs rely on them being nearly as accurate as the full ones, so
// they give up only rare arguments: huge angles, and exponentials at the very ends of the range.

// A sine and a cosine of one angle share nearly all of their instructions.
#pragma builtin named native_sin half_sin
float quick_sin(float x) { return sine_and_cosine(reduce_quickly_to_quadrant(x)).x; }

#pragma builtin named native_cos half_cos
float quick_cos(float x) { return sine_and_cosine(reduce_quickly_to_quadrant(x)).y; }

#pragma builtin named native_tan half_tan
float quick_tan(float x) {
    vec(float, 2) both = sine_and_cosine(reduce_quickly_to_quadrant(x));
    return both.x / both.y;
}

// 2^(x * factor), scaled in one step: zero below 2^-126.5 and infinite from 2^127.5.
#pragma builtin T in float
static T quick_exp2(T x, T factor) {
    T rounder = ROUNDER + 127;
    x = CLAMPED(x, -127 / factor, 128 / factor);
    T rounded = __ir_fma(x, factor, rounder);
    return exp2_short_polynomial(__ir_fma(x, factor, rounder - rounded)) * FROM_BITS(BITS_OF(rounded) << 23);
}

#pragma builtin
float native_exp(float x) { return quick_exp2(x, M_LOG2E_F); }

#pragma builtin
float native_exp2(float x) { return quick_exp2(x, 1.0f); }

#pragma builtin
float native_exp10(float x) { return quick_exp2(x, (float)(M_LN10 / M_LN2)); }

#pragma builtin
float native_powr(float x, float y) { return quick_exp2(y * log2(x), 1.0f); }

#pragma builtin
float half_exp(float x) { return exp(x); }

#pragma builtin
float half_exp2(float x) { return exp2(x); }

#pragma builtin
float half_exp10(float x) { return exp10(x); }

#pragma builtin
float half_powr(float x, float y) { return exp2(y * log2(x)); }

#pragma builtin named native_log half_log
float quick_log(float x) { return log(x); }

#pragma builtin named native_log2 half_log2
float quick_log2(float x) { return log2(x); }

#pragma builtin named native_log10 half_log10
float quick_log10(float x) { return log10(x); }

#pragma builtin named native_sqrt half_sqrt
float quick_sqrt(float x) { return __ir_sqrt(x); }

#pragma builtin named native_rsqrt half_rsqrt
float quick_rsqrt(float x) { return __ir_rsqrt(x); }

#pragma builtin named native_recip half_recip
float quick_recip(float x) { return 1 / x; }

#pragma builtin named native_divide half_divide
float quick_divide(float x, float y) { return x / y; }
