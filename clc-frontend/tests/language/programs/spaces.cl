int counter = 5;
global int *target = &counter;
int *anywhere[] = { &counter, NULL, &(int){ 7 } };
atomic_int shared = ATOMIC_VAR_INIT(3);

int next_ticket(void) {
    static int ticket = 10;
    return ticket++;
}

void increment(int *p) { ++*p; }

void test(int zero) {
    int own = 0;
    increment(&own);
    increment(target);
    CHECK(own == 1 && counter == 6 && *anywhere[zero] == 6 && !anywhere[1] && *anywhere[2] == 7);
    CHECK(next_ticket() == 10 && next_ticket() == 11);

    int *either = zero ? anywhere[0] : &own;
    CHECK(to_private(either) == &own && !to_global(either) && !to_local(either) && to_global(anywhere[0]) == target);
    CHECK(*(private int *)either == 1 && either != target);
    CHECK(atomic_fetch_add_explicit(&shared, 2, memory_order_relaxed) == 3 && atomic_load(&shared) == 5);
}
