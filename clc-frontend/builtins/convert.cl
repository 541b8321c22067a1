// Conversions with saturation or a rounding mode. A helper's second argument only names the type to convert to.

#for MODE ROUND in rte __ir_rint, rtz __ir_trunc, rtp __ir_ceil, rtn __ir_floor
#pragma builtin S in float double; half via float
static S integral_$MODE(S x) { return $ROUND(x); }

#pragma builtin S in integers
static S integral_$MODE(S x) { return x; }

#pragma builtin T in integers; S in numbers; N in 1 2 3 4 8 16; named convert_{T}{N}_$MODE
vec(T, N) convert_to_integer_$MODE(vec(S, N) x) { return converted_rte(integral_$MODE(x), (vec(T, N))0); }

#pragma builtin T in integers; S in numbers; N in 1 2 3 4 8 16; named convert_{T}{N}_sat_$MODE
vec(T, N) convert_sat_$MODE(vec(S, N) x) { return saturated(integral_$MODE(x), (vec(T, N))0); }

#pragma builtin T in floats; S in numbers; N in 1 2 3 4 8 16; named convert_{T}{N}_$MODE
vec(T, N) convert_to_float_$MODE(vec(S, N) x) { return converted_$MODE(x, (vec(T, N))0); }
#end

#pragma builtin T in integers; S in numbers; N in 1 2 3 4 8 16; named convert_{T}{N}_sat
vec(T, N) convert_sat(vec(S, N) x) { return saturated(x, (vec(T, N))0); }

#pragma builtin S in integers; T in integers
static T saturated(S x, T type) {
    if ((ulong)HIGHEST_OF(T) < (ulong)HIGHEST_OF(S)) x = __ir_min(x, (S)HIGHEST_OF(T));
    if ((long)LOWEST_OF(T) > (long)LOWEST_OF(S)) x = __ir_max(x, (S)LOWEST_OF(T));
    return x;
}

// The first power of two that an integer type cannot hold.
#define BOUND_OF(type, as) ((as)2 * (as)((ulong)1 << (WIDTH_OF(type) - 1 - __is_signed(type))))

#pragma builtin S in float double; T in integers
static T saturated(S x, T type) {
    if (__is_signed(T)) x = x == x ? x : (S)0;
    x = __ir_max(x, (S)LOWEST_OF(T));
    if (sizeof(T) < sizeof(S)) return (T)__ir_min(x, (S)HIGHEST_OF(T));
    else return __ir_select(x >= BOUND_OF(T, S), HIGHEST_OF(T), (T)x);
}

#pragma builtin T in integers
static T saturated(half x, T type) { return saturated((float)x, type); }

#pragma builtin S in numbers; T in numbers
static T converted_rte(S x, T type) { return (T)x; }

// The other modes take the nearest value, and step to its neighbour if that lies on the wrong side of `x`.
#for MODE STEP in rtz outward<0?outward:0, rtp error<0?outward:0, rtn error>0?outward:0
#pragma builtin S in numbers; T in floats
static T converted_$MODE(S x, T type) {
    T nearest = (T)x;
    if (sizeof(S) < sizeof(T) || __same_type(S, T)) {
        return nearest;
    } else {
        int error = sign_of_error(nearest, x);
        int outward = __as(signed_of(T), nearest) < 0 ? error : -error;
        return __as(T, (signed_of(T))(__as(signed_of(T), nearest) + ($STEP)));
    }
}
#end

#pragma builtin T in floats; S in floats
static int sign_of_error(T nearest, S x) { return ((S)nearest > x) - ((S)nearest < x); }

#pragma builtin T in float double; S in integers
static int sign_of_error(T nearest, S x) {
    S back = saturated(nearest, x);
    return (back > x | nearest >= BOUND_OF(S, T)) - (back < x);
}

// Float holds every integer in half's range, and keeps larger ones out of that range.
#pragma builtin S in integers
static int sign_of_error(half nearest, S x) { return sign_of_error(nearest, (float)x); }
