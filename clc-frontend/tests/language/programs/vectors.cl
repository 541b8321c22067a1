constant float4 base = (float4)(1, 2, (float2)(3, 4));
constant float2 derived = base.wx * 2;

float3 rotated(float3 v) { return v.yzx; }

void test(int zero) {
    int4 v = (int4)(1, 2, 3, 4) + zero;
    SAME(v.wzyx, (int4)(4, 3, 2, 1));
    SAME((int8)(v.xx, v.hi, v.odd, v.s3, v.r), (int8)(1, 1, 3, 4, 2, 4, 4, 1));
    SAME(derived, (float2)(8, 2));
    SAME(rotated((float3)(1, 2, 3)).lo, (float2)(2, 3));
    CHECK(sizeof(float3) == 16 && vec_step(char3) == 4 && vec_step(v.x) == 1 && (int4)(5, 6, 7, 8).z == 7);

    v.xw = v.wx;
    v.hi.x += 10;
    SAME(v, (int4)(4, 2, 13, 1));
    v[zero + 1] = 7;
    v.zw[zero]++;
    CHECK(v[zero + 2] == 14 && v[1] == 7 && (v + 1)[zero + 3] == 2);

    int3 three[2] = { 5, { 1, 2, 3 } };
    three[zero].hi = (int2)(8, 9);
    three[1].zyx[zero] = 6;
    SAME(three[0], (int3)(5, 5, 8));
    SAME(three[1], (int3)(1, 2, 6));

    SAME(v > 4, (int4)(0, -1, -1, 0));
    SAME(!(int2)(zero, 3), (int2)(-1, 0));
    SAME((float2)(zero, 1) || 0, (int2)(0, -1));
    SAME((double2)(1, 2) == 2, (long2)(0, -1));
    SAME((int2)true, -1);
    SAME((int2)(-1, 1) + zero ? 1.0f : 2.0f, (float2)(1, 2));
    SAME((uchar2)(128, 127) + (uchar)zero ? (char2)3 : (char2)4, (char2)(3, 4));

    char2 narrow = (char2)(100, -128) + (char)zero;
    SAME(narrow + narrow, (char2)(-56, 0));
    SAME(-narrow, (char2)(-100, -128));
    SAME(narrow << 9, (char2)(-56, 0));
    SAME(narrow / (char2)-1, (char2)(-100, -128));
    SAME(~as_uchar2(narrow), (uchar2)(155, 127));

    CHECK(as_int((char4)(1, 2, 3, -1) + (char)zero) == 0xff030201 && as_long((float2)(zero, 1)) == 0x3f80000000000000);
    SAME(as_char8(0x80ff00000000007fUL + zero).s067, (char3)(127, -1, -128));
    SAME(as_short4(as_double(v.xy)), (short4)(4, 0, 7, 0));
    SAME(as_int3((float4)1), 0x3f800000);
    SAME(convert_uchar2((int2)(256, -1) + zero), (uchar2)(0, 255));
}
