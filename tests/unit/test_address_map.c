/* An address map gives the same answers as a table with an entry for each byte. */
#include "daemon/engine/local/address_map.h"
#include "tests/harness/testing.h"

#define BYTES 64

static uint8_t staged[BYTES], direct[2][2 * BYTES];

static size_t below(size_t limit)
{
    return (size_t)lrand48() % limit;
}

static void draw(struct address_map *map, uint8_t *table[BYTES], uint8_t *memory)
{
    for (size_t at = 0, bytes; at < BYTES; at += bytes) {
        const size_t wanted = 1 + below(12), shift = below(3);
        bytes = MIN(wanted, BYTES - at);
        for (size_t i = at; i < at + bytes; i++)
            table[i] = shift ? memory + i + shift : staged + i;
        if (shift)
            address_map_add(map, (struct mapped_range){staged + at, memory + at + shift, bytes});
    }
}

static void check(const struct address_map *map, uint8_t *const table[BYTES])
{
    for (size_t at = 0; at < BYTES; at++) {
        const struct piece piece = address_map_find(map, staged + at, BYTES - at);
        assert_in_range(piece.bytes, 1, BYTES - at);
        for (size_t i = 0; i < piece.bytes; i++)
            assert_ptr_equal(piece.at + i, table[at + i]);
    }
}

TEST(random_assignments_match_a_table)
{
    srand48(1);
    for (int round = 0; round < 300; round++) {
        struct address_map map = {0}, source = {0};
        uint8_t *table[BYTES], *source_table[BYTES];
        draw(&map, table, direct[0]);
        draw(&source, source_table, direct[1]);

        for (int step = 0; step < 8; step++) {
            const size_t first = below(BYTES), bytes = below(BYTES - first + 1), from_source = below(2);
            check(&map, table);
            assert_true(address_map_reserve(&map, map.count + source.count + 1));
            address_map_assign(&map, staged + first, bytes, from_source ? &source : NULL);
            for (size_t i = first; i < first + bytes; i++)
                table[i] = from_source ? source_table[i] : staged + i;
        }
        free(map.entries);
        free(source.entries);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_assignments_match_a_table)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
