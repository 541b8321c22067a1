// Comparisons, classification, and choosing between values and components.

#for NAME TEST in isequal x==y, isnotequal x!=y, isgreater x>y, isgreaterequal x>=y, isless x<y, islessequal x<=y,
    islessgreater x<y|x>y, isordered x==x&y==y, isunordered x!=x|y!=y
#pragma builtin T in floats; relational
int $NAME(T x, T y) { return $TEST; }
#end

// These test the bits, so they keep working under -cl-finite-math-only and -cl-denorms-are-zero.
#define MAGNITUDE_BITS(x) (__as(signed_of(T), (T)(x)) & HIGHEST_OF(signed_of(T)))

#pragma builtin T in floats; relational
int isnan(T x) { return MAGNITUDE_BITS(x) > MAGNITUDE_BITS(INFINITY); }

#pragma builtin T in floats; relational
int isinf(T x) { return MAGNITUDE_BITS(x) == MAGNITUDE_BITS(INFINITY); }

#pragma builtin T in floats; relational
int isfinite(T x) { return MAGNITUDE_BITS(x) < MAGNITUDE_BITS(INFINITY); }

#pragma builtin T in floats; relational
int isnormal(T x) {
    signed_of(T) exponent = MAGNITUDE_BITS(x) & MAGNITUDE_BITS(INFINITY);
    return exponent != 0 & exponent != MAGNITUDE_BITS(INFINITY);
}

#pragma builtin T in floats; relational
int signbit(T x) { return __as(signed_of(T), x) < 0; }

#for NAME JOIN in any |, all &
#pragma builtin T in signeds; N in 1 2 3 4 8 16
int $NAME(vec(T, N) x) {
    if (N == 1) {
        return x < 0;
    } else {
        T joined = x[0];
        __repeat (i, N - 1) joined = joined $JOIN x[i + 1];
        return joined < 0;
    }
}
#end

#pragma builtin T in numbers
T bitselect(T a, T b, T mask) {
    unsigned_of(T) differing = __as(unsigned_of(T), a) ^ __as(unsigned_of(T), b);
    return __as(T, (unsigned_of(T))(__as(unsigned_of(T), a) ^ (differing & __as(unsigned_of(T), mask))));
}

#for KIND in signed_of, unsigned_of
#pragma builtin T in numbers
T select(T a, T b, $KIND(T) condition) {
    if (__mapped) return __ir_select((signed_of(T))condition < 0, b, a);
    else return __ir_select(condition != 0, b, a);
}
#end

#pragma builtin T in numbers; M in 2 4 8 16; N in 2 4 8 16
vec(T, N) shuffle(vec(T, M) x, vec(unsigned_of(T), N) mask) {
    vec(T, N) chosen = (T)0;
    __repeat (i, N) chosen[i] = x[mask[i] & (M - 1)];
    return chosen;
}

#pragma builtin T in numbers; M in 2 4 8 16; N in 2 4 8 16
vec(T, N) shuffle2(vec(T, M) x, vec(T, M) y, vec(unsigned_of(T), N) mask) {
    return select(shuffle(x, mask), shuffle(y, mask), (mask & (unsigned_of(T))M) != (unsigned_of(T))0);
}
