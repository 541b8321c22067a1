// What lets one body serve float and double. These macros speak of the type variable T.

#define FLOAT_OR_DOUBLE(narrow, wide) ((T)(sizeof(T) == 4 ? (narrow) : (wide)))
#define FRACTION_WIDTH (sizeof(T) == 4 ? 23 : 52)
#define EXPONENT_BIAS (sizeof(T) == 4 ? 127 : 1023)
#define SIGN_POSITION (sizeof(T) == 4 ? 31 : 63)
#define SIGN_FIELD ((unsigned_of(T))1 << SIGN_POSITION)
#define EXPONENT_FIELD ((unsigned_of(T))(2 * EXPONENT_BIAS + 1) << FRACTION_WIDTH)
#define SMALLEST_NORMAL FLOAT_OR_DOUBLE(0x1p-126, 0x1p-1022)

#define BITS_OF(x) __as(unsigned_of(T), (T)(x))
#define FROM_BITS(bits) __as(T, (unsigned_of(T))(bits))
#define POWER_OF_TWO(n) FROM_BITS((unsigned_of(T))((n) + EXPONENT_BIAS) << FRACTION_WIDTH)

// `value`, negated if the sign bit of `x` is set.
#define TIMES_SIGN(value, x) FROM_BITS(BITS_OF(value) ^ (BITS_OF(x) & SIGN_FIELD))

// A NaN passes through.
#define CLAMPED(x, low, high) __ir_min((T)(high), __ir_max((T)(low), x))

// Adding this rounds a small number to an integer, which can then be read from the sum's low bits.
#define ROUNDER FLOAT_OR_DOUBLE(0x1.8p23, 0x1.8p52)

#define PAIR_OF(x, y) ((vec(T, 2))((T)(x), (T)(y)))

// Marks a condition that most vectors of work-items never meet.
#define RARELY(condition) __builtin_expect(condition, 0)
