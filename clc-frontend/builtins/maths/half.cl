// The half functions that are more than their float forms, rounded.

// A float would round twice. A double rounds only sums that are nowhere near a tie between halves.
#pragma builtin
half fma(half a, half b, half c) { return (half)((double)a * (double)b + (double)c); }

#pragma builtin
half fract(half x, half *whole) {
    *whole = floor(x);
    return (half)fraction_up_to((float)x, 0x1.ffcp-1f);
}

#pragma builtin
half modf(half x, half *whole) {
    float truncated, fraction = modf((float)x, &truncated);
    *whole = (half)truncated;
    return (half)fraction;
}

#pragma builtin
half sincos(half x, half *cosine) {
    vec(float, 2) both = sine_and_cosine(reduce_moderate_to_quadrant((float)x));
    *cosine = (half)both.y;
    return (half)both.x;
}

#pragma builtin
half nan(ushort code) { return __as(half, (ushort)(code | 0x7e00)); }
