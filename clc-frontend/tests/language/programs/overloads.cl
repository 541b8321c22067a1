#define OVERLOADED __attribute__((overloadable))

OVERLOADED int which(int x) { return 1; }
OVERLOADED int which(double x) { return 2; }
OVERLOADED int which(float2 x) { return 3; }
OVERLOADED int which(constant char *x) { return 4; }
OVERLOADED int which(char *x) { return 5; }
OVERLOADED int which(const char *x) { return 6; }

typedef struct { int value; } boxed;
OVERLOADED int abs(boxed b) { return -b.value; }

// A program's own names hide the builtins, whose bodies go on seeing each other.
float log2(float x) { return -1; }
int dot = 4;

void test(int zero) {
    char text[1];
    CHECK(which((char)1) == 1 && which(1.0f) == 2 && which((float2)0) == 3);
    CHECK(which("") == 4 && which(text) == 5 && which((const char *)text) == 6);
    CHECK(abs((boxed){ 2 }) == -2 && abs(-2) == 2 && log2(8) == -1 && native_log2(8.0f) > 2.9f && dot == 4);

    CHECK(sizeof(min((char)1, (char)2)) == 1 && sizeof(mul24((char)1, 2)) == 4 && sizeof(pow(2.0f, 2)) == 4);
    CHECK(sizeof(sqrt(4.0h)) == 2 && sqrt(4.0h) == 2 && (min)(3, 4) == 3);
    SAME(clamp((int3)(-5, 1, 5), 0, 2), (int3)(0, 1, 2));
    SAME(step(1.5f, (float2)(1, 2)), (float2)(0, 1));
    SAME(isnan((double2)(NAN, 1)), (long2)(-1, 0));
    CHECK(isnan(NAN) == 1);

    float3 whole;
    SAME(fract((float3)(1.5f, 2.25f, 3), &whole), (float3)(0.5f, 0.25f, 0));
    SAME(whole, (float3)(1, 2, 3));
}
