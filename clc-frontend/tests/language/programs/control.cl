int never_defined(void);

int classify(long n) {
    int result = 0;
    switch (n) {
        int skipped;
    case -5: result = 1;
    case 1L << 40: result += 2; break;
    default: result = 100;
    case 3: case 4: case 7: skipped = 10; result += skipped; break;
    case 8: if (n) return -1;
    }
    return result;
}

int unrolled_count(int n) {
    int count = 0, rounds = (n + 2) / 3;
    switch (n % 3) {
    case 0: do { count++;
    case 2:      count++;
    case 1:      count++;
            } while (--rounds > 0);
    }
    return count;
}

int bump(int *counter) { return ++*counter; }

void test(int zero) {
    CHECK(classify(-5) == 3 && classify(1L << 40) == 2 && classify(0) == 110 && classify(7) == 10 && classify(8) == -1);
    CHECK(unrolled_count(7 + zero) == 7 && unrolled_count(9) == 9);

    int total = 0;
    for (int i = 0, j = 10; i < j; i++, j--) {
        switch (i) { case 1: continue; case 2: break; default: total += 100; }
        total += i;
    }
    CHECK(total == 309);
    do { if (++total < 312) continue; break; } while (1);
    CHECK(total == 312);

    int steps = 0;
    if (!zero) goto inside;
    while (steps < 25) {
        steps += 10;
    inside:
        steps++;
    }
    CHECK(steps == 34);
    goto hidden;
    if (0) { hidden: steps = 0; }
    CHECK(steps == 0);
    if (0) never_defined();

    int calls = 0, *nothing = 0;
    CHECK((zero && bump(&calls)) == 0 && (!zero || bump(&calls)) == 1 && calls == 0);
    CHECK((zero ? bump(&calls) : 5) == 5 && (bump(&calls) && bump(&calls)) == 1 && calls == 2);
    CHECK(!(nothing && *nothing) && sizeof(bump(&calls)) == 4 && calls == 2);
    int slots[4] = { 0 };
    slots[bump(&calls)] += 5;
    CHECK(slots[3] == 5 && calls == 3);

    typedef int shadow;
    { shadow shadow = 2; CHECK(shadow * shadow == 4); }
}
