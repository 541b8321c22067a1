// Each work-item takes a pair from near the ends and the middle of the type's range.
#define EDGE(n, LOW, HIGH) ((n) < 3 ? (LOW) + (n) : (n) < 6 ? (long)(HIGH) - 5 + (n) : ((LOW) + (HIGH)) / 2 + (n) - 7)

#define AGAINST_LONG(T, U, LOW, HIGH) \
    TEST(T##_functions_agree_with_long_arithmetic) { \
        long a = EDGE(id % 9, (long)LOW, HIGH), b = EDGE(id % 10 % 9, (long)LOW, HIGH), bits = 8 * sizeof(T); \
        T x = a, y = b; \
        CHECK(add_sat(x, y) == clamp(a + b, (long)LOW, (long)HIGH)); \
        CHECK(sub_sat(x, y) == clamp(a - b, (long)LOW, (long)HIGH)); \
        CHECK(hadd(x, y) == (a + b) >> 1 && rhadd(x, y) == (a + b + 1) >> 1); \
        CHECK(abs(x) == abs(a) && abs_diff(x, y) == abs(a - b) && mul_hi(x, y) == (T)(a * b >> bits)); \
        CHECK(mad_sat(x, y, x) == (LOW ? convert_##T##_sat(a * b + a) : convert_##T##_sat((ulong)a * b + a))); \
        CHECK(clz(x) == clz((ulong)(U)x) - (64 - bits) && ctz(x) == min(ctz(a), bits)); \
        CHECK(rotate(x, (T)3) == (T)(a << 3 | (U)x >> (bits - 3)) && popcount(x) == popcount((long)(U)x)); \
    }

AGAINST_LONG(char, uchar, CHAR_MIN, CHAR_MAX)
AGAINST_LONG(uchar, uchar, 0, UCHAR_MAX)
AGAINST_LONG(short, ushort, SHRT_MIN, SHRT_MAX)
AGAINST_LONG(ushort, ushort, 0, USHRT_MAX)
AGAINST_LONG(int, uint, INT_MIN, INT_MAX)
AGAINST_LONG(uint, uint, 0, UINT_MAX)

TEST(long_saturates) {
    long high = OPAQUE(long, LONG_MAX);
    CHECK(add_sat(high, 1l) == LONG_MAX && sub_sat(-high, 2l) == LONG_MIN && add_sat(~0ul, (ulong)high) == ~0ul);
    CHECK(mad_sat(high, -2l, high) == -LONG_MAX && mad_sat(high, -3l, high) == LONG_MIN);
    CHECK(upsample(OPAQUE(int, -2), 5u) == -2 * (1l << 32) + 5 && mad24(id, 3, 1) == 3 * id + 1);
}

TEST(bit_fields_and_dot_products) {
    CHECK(bitfield_insert(OPAQUE(uint, ~0u), 2u, 4, 4) == 0xffffff2f && bitfield_insert(1l, -5l, 0, 64) == -5);
    CHECK(bitfield_extract_signed(OPAQUE(uchar, 0x70), 4, 3) == -1 && bitfield_extract_unsigned(-1, 32, 0) == 0);
    CHECK(bit_reverse(OPAQUE(ulong, 6)) == 3ul << 61 && bit_reverse(OPAQUE(char, 1)) == CHAR_MIN);
#ifndef __SPIR__
    CHECK(dot_4x8packed_su_int(OPAQUE(uint, 0xff02), 0xff03) == -249);
    CHECK(dot_acc_sat((uchar4)255, (uchar4)255, OPAQUE(uint, -9)) == UINT_MAX);
#endif
}

TEST(conversions_round_and_saturate) {
    float x = OPAQUE(float, -2.5f);
    CHECK(convert_int_rte(x) == -2 && convert_int_rtn(x) == -3 && convert_int_rtp(-x) == 3 && convert_uint_sat(x) == 0);
    CHECK(all(convert_int4_sat(OPAQUE(float4, (float4)(NAN, 3e9f, -3e9f, 7))) == (int4)(0, INT_MAX, INT_MIN, 7)));
    CHECK(convert_ulong_sat(OPAQUE(double, 0x1p64)) == ULONG_MAX && convert_char_sat(OPAQUE(uint, -1)) == CHAR_MAX);
    int odd = OPAQUE(int, 0x1000001);
    CHECK(convert_float_rtp(odd) == 0x1000002 && convert_float_rtz(odd + 2) == 0x1000002);
    CHECK(convert_float_rtn(-odd) == -0x1000002 && convert_float_rtz(OPAQUE(ulong, -1)) == 0x1.fffffep63f);
    CHECK(convert_float_rtz(OPAQUE(double, 1e300)) == FLT_MAX);
    CHECK(as_int(convert_float_rtp(OPAQUE(double, 1e-300))) == 1);
    CHECK(convert_half_rtn(odd) == HALF_MAX && convert_half_rtp(OPAQUE(int, 2049)) == 2050);
}

TEST(vectors_load_and_store) {
    ushort bits[8] = {0};
    vstorea_half3_rtp((float3)(OPAQUE(float, 1.0001f), -1.0001f, 1e9f), 1, (half *)bits);
    CHECK(all(vload3(0, bits + 4) == (ushort3)(0x3c01, 0xbc00, 0x7c00)) && bits[3] == 0 && bits[7] == 0);
    CHECK(vload_half2(2, (half *)bits).y == -1);
    vstore3((ushort3)(1, 2, 3), 1, bits);
    CHECK(bits[3] == 1 && bits[5] == 3 && bits[6] == 0x7c00);
}

TEST(choices_and_classes) {
    CHECK(select(1, 2, OPAQUE(int, 4)) == 2);
    CHECK(all(select((int2)1, (int2)2, OPAQUE(int2, (int2)(4, -1))) == (int2)(1, 2)));
    CHECK(bitselect(OPAQUE(float, 2), -1.0f, -0.0f) == -2 && any((char3)(0, 1, -1)) && !all((char3)(-1, 1, -1)));
    CHECK(shuffle2((int4)(0, 1, 2, 3), (int4)(4, 5, 6, 7), (uint2)(0, id)).y == id % 8);
    CHECK(isnan(OPAQUE(float, NAN)) == 1 && all(isnormal(OPAQUE(double2, (double2)(1, 1e-310))) == (long2)(-1, 0)));
    CHECK(signbit(OPAQUE(half, -0.0f)) && isinf(OPAQUE(half, 1e9f)) && !islessgreater(OPAQUE(float, NAN), 1.0f));
}

TEST(geometry_survives_extreme_lengths) {
    NEAR(length(OPAQUE(float2, (float2)(3e30f, 4e30f))), 5e30f);
    NEAR(distance(OPAQUE(float2, (float2)(3e-30f, 0)), (float2)(0, 4e-30f)), 5e-30f);
    NEAR(normalize(OPAQUE(float2, (float2)(3e-40f, 0))).x, 1.0f);
    CHECK(all(normalize(OPAQUE(float2, (float2)(-INFINITY, 5))) == (float2)(-1, 0)));
    CHECK(normalize(OPAQUE(float, 0)) == 0);
    CHECK(all(cross(OPAQUE(float3, (float3)(1, 2, 3)), (float3)(4, 5, 6)) == (float3)(-3, 6, -3)));
    CHECK(smoothstep(0.0f, 2.0f, OPAQUE(float, 1)) == 0.5f && mix(2.0f, 4.0f, 0.25f) == 2.5f);
    CHECK(sign(OPAQUE(float, NAN)) == 0);
}
