/* Copies a group's trace rings on this node into messages, for "collctl trace". */
#include "daemon/diagnosis/tracks.h"

#include <errno.h>

/* Tracing stops this long after the last read, so it also stops if collctl is killed. This must be longer
 * than an inquiry waits for a silent node. */
#define TRACE_LEASE (3 * SECOND)

void tracks_cleanup(struct tracks *tracks)
{
    free(tracks->listed);
    free(tracks->entries);
}

/* Reads from the newest entry backwards, and stops at one that the writer may have overwritten. */
static void read_trace_ring(const struct trace_ring *ring, uint64_t after, size_t room, Pb__Track *track)
{
    const uint64_t count = load_acquire(&ring->count);

    while (track->n_entries < MIN(room, count)) {
        const uint64_t index = count - 1 - track->n_entries;
        const struct trace_ring_entry entry =
            *(const volatile struct trace_ring_entry *)&ring->entries[index % TRACE_RING_ENTRIES];
        atomic_thread_fence(memory_order_acquire);
        if (entry.call <= after || load_acquire(&ring->count) - index >= TRACE_RING_ENTRIES)
            return;

        Pb__Entry *message = *--track->entries;
        track->n_entries++;
        message->call = entry.call;
        message->collective = entry.collective;
        message->bytes = entry.bytes;
        message->began = entry.began;
        message->agreed = entry.agreed;
        message->ended = entry.ended;
    }
}

int tracks_read(struct tracks *tracks, const struct group *group, uint64_t after, uint32_t most)
{
    const struct group_shm *shm = &group->shm;
    const size_t count = group->member_count + 1, room = MIN(howmany(most, count), TRACE_RING_ENTRIES);

    tracks->listed = message_array_new(&pb__track__descriptor, count);
    tracks->entries = message_array_new(&pb__entry__descriptor, count * room);
    if (!tracks->listed || !tracks->entries)
        return -ENOMEM;

    shm->shared->traced_until = clock_now() + TRACE_LEASE;
    for (uint32_t i = 0; i < count; i++) {
        const bool of_member = i < group->member_count;
        Pb__Track *track = tracks->listed[tracks->count++];
        track->pid = of_member ? group->members[i].pid : (uint32_t)getpid();
        track->entries = tracks->entries + (i + 1) * room;
        if (of_member) {
            track->writer_case = PB__TRACK__WRITER_RANK;
            track->rank = group->members[i].rank;
            track->retired = load_acquire(&shm_member_area(shm, i)->retired);
        }
        read_trace_ring(of_member ? &shm_member_area(shm, i)->trace_ring : &shm->shared->trace_ring, after,
                        room, track);
    }
    return 0;
}
