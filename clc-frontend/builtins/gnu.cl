// The common builtins of gcc and clang that are ordinary functions.

#for NAME in clz, ctz, popcount
#pragma builtin scalar
int __builtin_$NAME(uint x) { return __ir_$NAME(x); }

#pragma builtin scalar; named __builtin_$NAMEl __builtin_$NAMEll
int long_$NAME(ulong x) { return __ir_$NAME(x); }
#end

#for BITS TYPE in 16 ushort, 32 uint, 64 ulong
#pragma builtin scalar
$TYPE __builtin_bswap$BITS($TYPE x) {
    $TYPE swapped = 0;
    __repeat (i, sizeof(x)) swapped = swapped << 8 | (x >> 8 * i & 255);
    return swapped;
}
#end

#for NAME in fabs, sqrt, floor, ceil, trunc, rint, round, sin, cos, exp, exp2, log, log2
#pragma builtin scalar
float __builtin_$NAMEf(float x) { return $NAME(x); }

#pragma builtin scalar
double __builtin_$NAME(double x) { return $NAME(x); }
#end

#for NAME in fmin, fmax, copysign, pow
#pragma builtin scalar
float __builtin_$NAMEf(float x, float y) { return $NAME(x, y); }

#pragma builtin scalar
double __builtin_$NAME(double x, double y) { return $NAME(x, y); }
#end

#pragma builtin scalar
float __builtin_fmaf(float a, float b, float c) { return __ir_fma(a, b, c); }

#pragma builtin scalar
double __builtin_fma(double a, double b, double c) { return __ir_fma(a, b, c); }

#for NAME in isnan, isinf, isfinite
#pragma builtin T in floats; scalar
int __builtin_$NAME(T x) { return $NAME(x); }
#end

#pragma builtin
void *__builtin_memcpy(void *to, const void *from, size_t count) {
    for (size_t i = 0; i < count; i++) ((uchar *)to)[i] = ((const uchar *)from)[i];
    return to;
}

#pragma builtin
void *__builtin_memset(void *to, int byte, size_t count) {
    for (size_t i = 0; i < count; i++) ((uchar *)to)[i] = byte;
    return to;
}
