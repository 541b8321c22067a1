// Pipes. A pipe's contents need only be consistent between commands, so reserving is all the work and
// committing is none. A reservation's id is its first packet's number, plus one so that zero is no reservation.

// `PipeHeader` in clc-ir/src/abi.rs. The packets follow it.
typedef struct {
    ulong read;
    ulong written;
    uint capacity;
    uint packet_size;
} pipe_header;

#define HEADER_OF(p) ((global pipe_header *)(global void *)(p))

static ulong claim_packets(volatile global ulong *counter, uint count, ulong limit) {
    ulong first = *counter;
    while (first + count <= limit) {
        ulong found = __ir_atomic_compare_exchange(counter, first, first + count);
        if (found == first) return first + 1;
        first = found;
    }
    return 0;
}

static global uchar *packet_of(global pipe_header *header, reserve_id_t id, uint index) {
    return (global uchar *)(header + 1) + ((ulong)id - 1 + index) % header->capacity * header->packet_size;
}

#pragma builtin scalar
static void copy_packet(uchar *to, const uchar *from, uint size) {
    for (uint i = 0; i < size; i++) to[i] = from[i];
}

#pragma builtin
reserve_id_t __null_reserve_id(void) { return (reserve_id_t)0ul; }

#pragma builtin
bool is_valid_reserve_id(reserve_id_t id) { return (ulong)id != 0; }

#pragma builtin
reserve_id_t reserve_read_pipe(read_only pipe void p, uint count) {
    return (reserve_id_t)claim_packets(&HEADER_OF(p)->read, count, HEADER_OF(p)->written);
}

#pragma builtin
reserve_id_t reserve_write_pipe(write_only pipe void p, uint count) {
    return (reserve_id_t)claim_packets(&HEADER_OF(p)->written, count, HEADER_OF(p)->read + HEADER_OF(p)->capacity);
}

#for WAY PACKET COPY in read "void *packet" "(uchar *)packet, slot",
    write "const void *packet" "slot, (const uchar *)packet"
#pragma builtin
int $WAY_pipe($WAY_only pipe void p, reserve_id_t id, uint index, $PACKET) {
    if (!is_valid_reserve_id(id)) return -1;
    global uchar *slot = packet_of(HEADER_OF(p), id, index);
    copy_packet($COPY, HEADER_OF(p)->packet_size);
    return 0;
}

#pragma builtin
int $WAY_pipe($WAY_only pipe void p, $PACKET) { return $WAY_pipe(p, reserve_$WAY_pipe(p, 1), 0, packet); }

#pragma builtin
void commit_$WAY_pipe($WAY_only pipe void p, reserve_id_t id) {}

#for SET LEADER in work_group get_local_linear_id, sub_group get_sub_group_local_id
#pragma builtin
reserve_id_t $SET_reserve_$WAY_pipe($WAY_only pipe void p, uint count) {
    ulong id = 0;
    if ($LEADER() == 0) id = (ulong)reserve_$WAY_pipe(p, count);
    return (reserve_id_t)$SET_broadcast(id, 0);
}

#pragma builtin
void $SET_commit_$WAY_pipe($WAY_only pipe void p, reserve_id_t id) {}
#end
#end

#pragma builtin
uint get_pipe_num_packets(pipe void p) { return HEADER_OF(p)->written - HEADER_OF(p)->read; }

#pragma builtin
uint get_pipe_max_packets(pipe void p) { return HEADER_OF(p)->capacity; }
