// Common and geometric functions.

#pragma builtin T in integers float double; half via float
T min(T x, T y) { return __ir_min(y, x); }

#pragma builtin T in integers float double; half via float
T max(T x, T y) { return __ir_max(y, x); }

// A NaN gives `low`, as it does through fmax.
#pragma builtin T in integers float double; half via float
T clamp(T x, T low, T high) { return __ir_min(__ir_max(x, low), high); }

#pragma builtin T in float double; half via float
T degrees(T x) { return x * (T)(180 / M_PI); }

#pragma builtin T in float double; half via float
T radians(T x) { return x * (T)(M_PI / 180); }

#pragma builtin T in float double; half via float
T mix(T x, T y, T share) { return __ir_mul_add(y - x, share, x); }

#pragma builtin T in float double; half via float
T step(T edge, T x) { return x < edge ? (T)0 : (T)1; }

#pragma builtin T in float double; half via float
T smoothstep(T from, T to, T x) {
    T t = clamp((x - from) / (to - from), (T)0, (T)1);
    return t * t * __ir_mul_add(t, (T)-2, (T)3);
}

#pragma builtin T in float double; half via float
T sign(T x) { return __ir_select(x > 0, (T)1, __ir_select(x < 0, (T)-1, x == x ? x : (T)0)); }

#pragma builtin T in float double; N in 1 2 3 4
T dot(vec(T, N) a, vec(T, N) b) {
    if (N == 1) {
        return a * b;
    } else {
        T sum = a[0] * b[0];
        __repeat (i, N - 1) sum = __ir_mul_add(a[i + 1], b[i + 1], sum);
        return sum;
    }
}

// Not fused, so that the product of a vector with itself is exactly zero.
#pragma builtin T in float double; N in 3 4
vec(T, N) cross(vec(T, N) a, vec(T, N) b) {
    vec(T, N) product = (T)0;
    __repeat (i, 3) product[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
    return product;
}

// Whether a sum of squares overflowed, or lost digits to underflow; and what to scale by so that it does not.
#define SQUARES_OUT_OF_RANGE(sum) (!__fast_math && ((sum) < FLOAT_OR_DOUBLE(0x1p-100, 0x1p-900) | (sum) == INFINITY))
#define SCALE_FOR_SQUARES(sum) ((sum) < 1 ? FLOAT_OR_DOUBLE(0x1p100, 0x1p600) : FLOAT_OR_DOUBLE(0x1p-66, 0x1p-514))

#pragma builtin T in float double; N in 1 2 3 4
T length(vec(T, N) p) {
    T sum = dot(p, p);
    if (RARELY(SQUARES_OUT_OF_RANGE(sum))) {
        T scale = SCALE_FOR_SQUARES(sum);
        return __ir_sqrt(dot(p * scale, p * scale)) / scale;
    }
    return __ir_sqrt(sum);
}

#pragma builtin T in float double; N in 1 2 3 4
T distance(vec(T, N) a, vec(T, N) b) { return length(a - b); }

#pragma builtin T in float double
static T unit_if_infinite(T x) { return __ir_abs(x) == INFINITY ? TIMES_SIGN(1, x) : x * 0; }

#pragma builtin T in float double; N in 1 2 3 4
vec(T, N) normalize(vec(T, N) p) {
    T sum = dot(p, p);
    if (RARELY(SQUARES_OUT_OF_RANGE(sum))) {
        p *= SCALE_FOR_SQUARES(sum);
        if (dot(p, p) == INFINITY) p = unit_if_infinite(p);
        sum = dot(p, p);
    }
    return p * (sum == 0 ? (T)1 : 1 / __ir_sqrt(sum));
}

#pragma builtin N in 1 2 3 4
float fast_length(vec(float, N) p) { return __ir_sqrt(dot(p, p)); }

#pragma builtin N in 1 2 3 4
float fast_distance(vec(float, N) a, vec(float, N) b) { return fast_length(a - b); }

#pragma builtin N in 1 2 3 4
vec(float, N) fast_normalize(vec(float, N) p) {
    float sum = dot(p, p);
    return p * __ir_select(sum < FLT_MIN, 1.0f, __ir_rsqrt(sum));
}

static float half_to_float(half x) { return x; }

static half float_to_half(float x) { return x; }

#pragma builtin N in 1 2 3 4
half dot(vec(half, N) a, vec(half, N) b) { return dot(half_to_float(a), half_to_float(b)); }

#pragma builtin N in 3 4
vec(half, N) cross(vec(half, N) a, vec(half, N) b) { return float_to_half(cross(half_to_float(a), half_to_float(b))); }

#pragma builtin N in 1 2 3 4
half length(vec(half, N) p) { return fast_length(half_to_float(p)); }

#pragma builtin N in 1 2 3 4
half distance(vec(half, N) a, vec(half, N) b) { return fast_distance(half_to_float(a), half_to_float(b)); }

#pragma builtin N in 1 2 3 4
vec(half, N) normalize(vec(half, N) p) { return float_to_half(normalize(half_to_float(p))); }
