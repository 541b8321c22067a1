// Integer functions. Types narrower than int are computed in int, where nothing overflows.

#define WIDTH_OF(type) (8 * (int)sizeof(type))
#define HIGHEST_OF(type) ((type)((unsigned_of(type))-1 >> __is_signed(type)))
#define LOWEST_OF(type) ((type)~HIGHEST_OF(type))

// The limit on the side of `x`.
#define LIMIT_BY_SIGN(x) (((x) >> (WIDTH_OF(T) - 1)) ^ HIGHEST_OF(T))
#define SATURATED(x) __ir_min(__ir_max(x, (int)LOWEST_OF(T)), (int)HIGHEST_OF(T))

#pragma builtin T in integers
unsigned_of(T) abs(T x) {
    if (__is_signed(T)) return __ir_abs(x);
    else return x;
}

#pragma builtin T in integers
unsigned_of(T) abs_diff(T x, T y) { return __ir_max(x, y) - __ir_min(x, y); }

#pragma builtin T in integers
T add_sat(T x, T y) {
    if (sizeof(T) < 4) return SATURATED(x + y);
    else if (!__is_signed(T)) return x + __ir_min(y, ~x);
    else return __ir_select((~(x ^ y) & (x ^ (x + y))) < 0, LIMIT_BY_SIGN(x), x + y);
}

#pragma builtin T in integers
T sub_sat(T x, T y) {
    if (!__is_signed(T)) return __ir_max(x, y) - y;
    else if (sizeof(T) < 4) return SATURATED(x - y);
    else return __ir_select(((x ^ y) & (x ^ (x - y))) < 0, LIMIT_BY_SIGN(x), x - y);
}

// The shared bits plus half of the differing bits: floor((x + y) / 2), and nothing can overflow.
#pragma builtin T in integers
T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }

#pragma builtin T in integers
T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }

#pragma builtin T in integers
T clz(T x) {
    if (sizeof(T) < 4) return __ir_clz((uint)(unsigned_of(T))x) - (32 - WIDTH_OF(T));
    else return __ir_clz(x);
}

#pragma builtin T in integers
T ctz(T x) {
    if (sizeof(T) < 4) return __ir_ctz(x | 1 << WIDTH_OF(T));
    else return __ir_ctz(x);
}

#pragma builtin T in integers
T popcount(T x) { return __ir_popcount((unsigned_of(T))x); }

#pragma builtin T in integers
T mul_hi(T x, T y) {
    if (sizeof(T) < 4) return x * y >> WIDTH_OF(T);
    else return __ir_mul_high(x, y);
}

#pragma builtin T in integers
T mad_hi(T x, T y, T z) { return mul_hi(x, y) + z; }

#pragma builtin T in integers
T mad_sat(T x, T y, T z) {
    if (sizeof(T) < 4) {
        if (__is_signed(T)) return SATURATED(x * y + z);
        else return __ir_min((uint)x * y + z, (uint)HIGHEST_OF(T));
    } else {
        T low = x * y + z;
        T high = __ir_mul_high(x, y) + ((unsigned_of(T))low < (unsigned_of(T))z);
        if (__is_signed(T)) {
            high += z >> (WIDTH_OF(T) - 1);
            return __ir_select(high == low >> (WIDTH_OF(T) - 1), low, LIMIT_BY_SIGN(high));
        } else {
            return __ir_select(high == 0, low, HIGHEST_OF(T));
        }
    }
}

#pragma builtin T in integers
T rotate(T x, T count) {
    if (sizeof(T) < 4) {
        uint shifted = (uint)(unsigned_of(T))x << (count & (WIDTH_OF(T) - 1));
        return shifted | shifted >> WIDTH_OF(T);
    } else {
        return __ir_rotate_left(x, count);
    }
}

#pragma builtin T in char uchar short ushort int uint
wider_of(T) upsample(T high, unsigned_of(T) low) { return (wider_of(T))high << WIDTH_OF(T) | low; }

#pragma builtin T in int uint
T mul24(T x, T y) { return x * y; }

#pragma builtin T in int uint
T mad24(T x, T y, T z) { return x * y + z; }

// A shift by the whole width would be a shift by nothing.
#define LOW_BITS(count) ((count) < WIDTH_OF(T) ? ((unsigned_of(T))1 << (count)) - 1 : (unsigned_of(T))-1)

#pragma builtin T in integers
T bitfield_insert(T base, T insert, uint offset, uint count) {
    return base ^ ((base ^ insert << offset) & LOW_BITS(count) << offset);
}

#pragma builtin T in integers
unsigned_of(T) bitfield_extract_unsigned(T base, uint offset, uint count) { return base >> offset & LOW_BITS(count); }

#pragma builtin T in integers
signed_of(T) bitfield_extract_signed(T base, uint offset, uint count) {
    signed_of(T) at_top = base << (WIDTH_OF(T) - offset - count);
    return count == 0 ? 0 : at_top >> (WIDTH_OF(T) - count);
}

// Swaps neighbouring bits, then pairs, then nibbles, and so on.
#pragma builtin T in integers
T bit_reverse(T base) {
    unsigned_of(T) x = base, lower = -1;
    __repeat (step, 6) if (WIDTH_OF(T) >> step > 1) {
        lower ^= lower << (WIDTH_OF(T) >> step >> 1);
        x = (x & lower) << (WIDTH_OF(T) >> step >> 1) | (x >> (WIDTH_OF(T) >> step >> 1) & lower);
    }
    return x;
}

#for SIGNS LEFT RIGHT SUM in uu uchar4 uchar4 uint, ss char4 char4 int, us uchar4 char4 int, su char4 uchar4 int
#pragma builtin
$SUM dot($LEFT a, $RIGHT b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

#pragma builtin
$SUM dot_acc_sat($LEFT a, $RIGHT b, $SUM sum) { return add_sat(dot(a, b), sum); }

#pragma builtin scalar
$SUM dot_4x8packed_$SIGNS_$SUM(uint a, uint b) { return dot(__as($LEFT, a), __as($RIGHT, b)); }

#pragma builtin scalar
$SUM dot_acc_sat_4x8packed_$SIGNS_$SUM(uint a, uint b, $SUM sum) {
    return dot_acc_sat(__as($LEFT, a), __as($RIGHT, b), sum);
}
#end
