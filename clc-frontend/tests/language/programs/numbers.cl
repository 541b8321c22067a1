enum small { A, B = 5, C };
enum negative { N = -1 };
enum wide { W = 1ULL << 40, X };

float unfused(float a, float b, float c) {
#pragma OPENCL FP_CONTRACT OFF
    return a * b + c;
}

void test(int zero) {
    int one = zero + 1;
    CHECK(sizeof(2147483647) == 4 && sizeof(2147483648) == 8 && sizeof(0x80000000) == 4 && sizeof(1u) == 4);
    CHECK(-0x80000000 > 0 && -2147483648 < 0 && 010 == 8 && 'a' == 97 && '\xff' == -1);
    CHECK(sizeof(1.0) == 8 && sizeof(1.f) == 4 && sizeof(1.0h) == 2 && 0x1.8p1f == 3);
    CHECK(C == 6 && X == (1L << 40) + 1 && sizeof(enum wide) == 8 && (enum negative)-1 < 0 && (enum small)-1 > 0);

    CHECK(-one < 0 && !(-one < 0u) && (long)-one < 0u && (uchar)-one == 255 && (char)(255 * one) == -1);
    CHECK((ushort)(char)-one == 65535 && (ulong)(short)-one == ULONG_MAX && (long)(uint)-one == UINT_MAX);
    CHECK(-7 * one / 2 == -3 && -7 * one % 2 == -1 && (uint)-one / 2 == INT_MAX);
    CHECK(one << 33 == 2 && (long)one << 33 == 8589934592 && -8 * one >> 1 == -4 && (uint)-one >> 31 == 1);
    CHECK(sizeof((char)1 + (char)1) == 4 && sizeof(1 << 1L) == 4 && ~(uchar)zero == -1);

    char c = 127;
    c += one;
    CHECK(c == -128 && c-- == -128 && c == 127 && ++c == -128);
    c = 7;
    c *= 1.5f;
    CHECK(c == 10);

    bool b = 256 * one;
    CHECK(b == 1 && b + b == 2 && (bool)0.5f && (bool)NAN && !(bool)-0.0f && sizeof(bool) == 1);
    b++;
    CHECK(b == true && (float)b == 1);
    bool flags[2] = { 2, zero };
    CHECK(flags[zero] == 1 && !flags[one]);

    CHECK((int)(-1.9f * one) == -1 && (uint)(3e9f * one) == 3000000000u && (float)(uint)-one == 4294967296.0f);
    CHECK((double)(ulong)-one == 0x1p64 && 0.1f != 0.1 && as_uint(-(float)zero) == 0x80000000);
    float nan = NAN * one;
    CHECK(nan != nan && !(nan < 1) && !(nan >= 1) && !(nan == nan));
    CHECK(unfused(1 + 0x1p-12f * one, 1 + 0x1p-12f, -1) == 0x1p-11f);

    half h = 2048 * one;
    CHECK(h + 1 == h && h + 2 > h && sizeof(h * h) == 2 && as_ushort(-h) == 0xe800 && (int)h == 2048);
    // Rounding to a float first would make this a tie.
    CHECK(as_ushort((half)(one + 0x1p-11 + 0x1p-40)) == 0x3c01 && as_ushort((half)(1e300 * one)) == 0x7c00);

    CHECK(get_global_size(7 + zero) == 1 && get_global_id(3) == 0 && get_local_size(one) == 1 && get_work_dim() == 1);
}
