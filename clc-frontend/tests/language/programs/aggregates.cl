typedef struct { char tag; float2 at; short tail[3]; } item;
typedef struct __attribute__((packed)) { char c; int i; } tight;
struct roomy { char c; int i __attribute__((aligned(32))); };
typedef struct { union { struct { float re, im; }; float2 both; }; int rank; } number;
typedef union { struct { char c; int i; } padded; char bytes[8]; } overlay;
typedef struct { int words[300]; } large;
struct node { struct node *next; int value; };

constant int grid[][2] = { 1, 2, { 3 }, [4][1] = 9, 10 };
constant char greeting[] = "hi" "!";
constant char *constant names[] = { "zero", "one", greeting + 1 };
constant item items[2] = { { 'a', (float2)(1, 2), { 7, 8 } }, [1].tail[2] = 5 };
constant float copied = grid[4][1] + items[0].at.y;
constant int *constant middle = &grid[1][0];

item renamed(item original, char tag) { original.tag = tag; return original; }
large filled(int first) { large l = { { first, [299] = 4 } }; return l; }
int sum(int rows[][2], int count) { return count ? rows[count - 1][0] + (*rows)[1] : 0; }

void test(int zero) {
    CHECK(sizeof(item) == 24 && sizeof(tight) == 5 && sizeof(struct roomy) == 64 && sizeof(number) == 16);
    CHECK((size_t)&((item *)0)->tail[1] == 18);
    CHECK(sizeof grid == 48 && grid[1 + zero][0] == 3 && grid[1][1] == 0 && grid[4][1] == 9 && grid[5][0] == 10);
    CHECK(sizeof greeting == 4 && names[zero + 1][2] == 'e' && *names[2] == 'i' && middle[-1] == 2);
    CHECK(items[zero].at.y == 2 && items[0].tail[1] == 8 && items[1].tail[2] == 5 && items[1].tag == 0);

    CHECK(copied == 11 && *((zero, items[0]).tail + 1) == 8);

    item a = items[zero], b = renamed(a, 'b');
    CHECK(a.tag == 'a' && b.tag == 'b' && b.tail[1] == 8 && renamed(renamed(b, 1), 2).tail[zero] == 7);
    CHECK((zero ? a : b).tag == 'b' && (a = b).tag == 'b' && (zero, a).at.x == 1);
    a = (item){ .tail = { a.tail[1], a.tail[0] } };
    CHECK(a.tail[0] == 8 && a.tail[1] == 7 && a.tag == 0);

    number n = { .im = 2, .rank = 3 };
    n.re = 1;
    CHECK(n.both.x == 1 && n.both.y == 2 && n.rank == 3);
    overlay first = { .bytes = "abcdefg" }, second = first;
    CHECK(second.bytes[2] == 'c');
    tight packed[2] = { 1, 2, 3, 4 + zero };
    CHECK(packed[1].i == 4 && ((char *)packed)[6] == 4);

    large l = filled(3), m;
    m = l;
    CHECK(m.words[zero] == 3 && m.words[150] == 0 && m.words[299] == 4);

    int table[2][2] = { { 1, 2 }, { 3, 4 } }, fixed[] = { 5, 6, 7 };
    int *p = &table[0][0];
    CHECK(sum(table, 2) == 5 && fixed[zero + 2] == 7 && 1[fixed] == 6 && *p++ == 1 && *p == 2);
    p += 2u;
    CHECK(p - table[0] == 3 && p[-1] == 3 && *(p - 2u) == 2 && p > table[1] && &packed[1] - packed == 1);

    struct node last = { 0, 2 }, head = { &last, 1 };
    CHECK(head.next->value == 2 && !head.next->next);
    for (int round = 0; round < 2; round++) {
        int fresh[3] = { round };
        CHECK(fresh[2] == 0 && ((int[]){ 1, round })[1] == round);
        fresh[2] = 9;
    }
    int overridden[2][2] = { { 1, 2 }, [0] = { 3 } };
    CHECK(overridden[zero][0] == 3 && overridden[zero][1] == 0);
}
