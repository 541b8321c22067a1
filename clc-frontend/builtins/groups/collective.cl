// Reductions and scans over sub-groups and work-groups.

// `MAX_GROUP_SIZE` in clc-ir/src/abi.rs, in sub-groups.
#define MAX_SUB_GROUPS (4096 / SUB_GROUP_SIZE)

#for OP TYPES in add numbers, mul numbers, min numbers, max numbers, and integers, or integers, xor integers
// When every member is here, each step doubles the run of members that a value covers.
#pragma builtin T in $TYPES; scalar
T sub_group_scan_inclusive_$OP(T x) {
    uint member = get_sub_group_local_id();
    __repeat (step, SUB_GROUP_STEPS) {
        T earlier = sub_group_shuffle(x, member - (1 << step));
        x = __ir_select(member >= 1 << step, combine_$OP(earlier, x), x);
    }
    return x;
}

#pragma builtin T in $TYPES; scalar
T sub_group_scan_exclusive_$OP(T x) {
    T earlier = sub_group_shuffle_up(sub_group_scan_inclusive_$OP(x), 1u);
    return __ir_select(get_sub_group_local_id() == 0, identity_$OP(x), earlier);
}

#pragma builtin T in $TYPES; scalar
T sub_group_reduce_$OP(T x) {
    if (work_items_in_group() % SUB_GROUP_SIZE != 0)
        return sub_group_shuffle(sub_group_scan_inclusive_$OP(x), get_sub_group_size() - 1);
    __repeat (step, SUB_GROUP_STEPS) x = combine_$OP(x, sub_group_shuffle_xor(x, 1u << step));
    return x;
}

// With gaps among the members, each follows a link to the one before it, and the links double instead.
#pragma builtin T in $TYPES; scalar
static T scan_members_$OP(T x, uint members) {
    int link = LAST_MEMBER_OF(members & MEMBERS_BELOW);
    __repeat (step, SUB_GROUP_STEPS) {
        x = __ir_select(link >= 0, combine_$OP(sub_group_shuffle(x, (uint)link), x), x);
        link = __ir_select(link >= 0, sub_group_shuffle(link, (uint)link), link);
    }
    return x;
}

#pragma builtin T in $TYPES; scalar
T sub_group_non_uniform_scan_inclusive_$OP(T x) { return scan_members_$OP(x, MEMBERS_HERE); }

#pragma builtin T in $TYPES; scalar
T sub_group_non_uniform_scan_exclusive_$OP(T x) {
    uint members = MEMBERS_HERE;
    int link = LAST_MEMBER_OF(members & MEMBERS_BELOW);
    return __ir_select(link >= 0, sub_group_shuffle(scan_members_$OP(x, members), (uint)link), identity_$OP(x));
}

#pragma builtin T in $TYPES; scalar
T sub_group_clustered_reduce_$OP(T x, uint cluster_size) {
    cluster_size = __ir_min(cluster_size, SUB_GROUP_SIZE);
    uint members = MEMBERS_HERE & ((1u << cluster_size) - 1) << (get_sub_group_local_id() & -cluster_size);
    return sub_group_shuffle(scan_members_$OP(x, members), (uint)LAST_MEMBER_OF(members));
}

#pragma builtin T in $TYPES; scalar
T sub_group_non_uniform_reduce_$OP(T x) { return sub_group_clustered_reduce_$OP(x, SUB_GROUP_SIZE); }

// Combines the totals of the first `count` sub-groups; each one's last member brings its total. A later call
// writes `prefixes` only after a barrier that follows these reads, so none is needed at the end.
#pragma builtin T in $TYPES; scalar
static T first_sub_groups_$OP(T total, uint count) {
    local T totals[MAX_SUB_GROUPS];
    local T prefixes[MAX_SUB_GROUPS + 1];
    if (get_sub_group_local_id() == get_sub_group_size() - 1) totals[get_sub_group_id()] = total;
    __ir_barrier();
    if (get_local_linear_id() == 0) {
        T prefix = prefixes[0] = identity_$OP(total);
        for (uint i = 0; i < get_num_sub_groups(); i++) prefixes[i + 1] = prefix = combine_$OP(prefix, totals[i]);
    }
    __ir_barrier();
    return prefixes[count];
}

// The first sub-group combines the others member by member, so that there is one round of shuffles in all.
// Local memory is scarce, so a large group first shrinks to one value for each sub-group.
#pragma builtin T in $TYPES; scalar
T work_group_reduce_$OP(T x) {
    local T values[MAX_SUB_GROUPS];
    local T total;
    uint id = get_local_linear_id(), count = work_items_in_group();
    if (count <= MAX_SUB_GROUPS) {
        values[id] = x;
    } else {
        x = sub_group_reduce_$OP(x);
        if (get_sub_group_local_id() == 0) values[get_sub_group_id()] = x;
        count = get_num_sub_groups();
    }
    __ir_barrier();
    if (id < SUB_GROUP_SIZE) {
        T sum = values[id];
        for (uint first = SUB_GROUP_SIZE; first < count; first += SUB_GROUP_SIZE)
            if (count % SUB_GROUP_SIZE == 0 || first + id < count) sum = combine_$OP(sum, values[first + id]);
        sum = sub_group_reduce_$OP(sum);
        if (id == 0) total = sum;
    }
    __ir_barrier();
    return total;
}

#pragma builtin T in $TYPES; scalar
T work_group_scan_inclusive_$OP(T x) {
    x = sub_group_scan_inclusive_$OP(x);
    return combine_$OP(first_sub_groups_$OP(x, get_sub_group_id()), x);
}

#pragma builtin T in $TYPES; scalar
T work_group_scan_exclusive_$OP(T x) {
    T earlier = sub_group_scan_exclusive_$OP(x);
    return combine_$OP(first_sub_groups_$OP(combine_$OP(earlier, x), get_sub_group_id()), earlier);
}
#end

#for OP in and, or, xor
#for SET in sub_group_non_uniform, work_group
#for FORM in reduce, scan_inclusive, scan_exclusive
#pragma builtin scalar
int $SET_$FORM_logical_$OP(int condition) { return $SET_$FORM_$OP((int)(condition != 0)) & 1; }
#end
#end

#pragma builtin scalar
int sub_group_clustered_reduce_logical_$OP(int condition, uint cluster_size) {
    return sub_group_clustered_reduce_$OP((int)(condition != 0), cluster_size);
}
#end

#pragma builtin scalar
int work_group_all(int condition) { return first_sub_groups_and(sub_group_all(condition), get_num_sub_groups()); }

#pragma builtin scalar
int work_group_any(int condition) { return first_sub_groups_or(sub_group_any(condition), get_num_sub_groups()); }

#pragma builtin T in numbers; scalar
T work_group_broadcast(T value, size_t x, size_t y, size_t z) {
    local T shared;
    if (get_local_id(0) == x & get_local_id(1) == y & get_local_id(2) == z) shared = value;
    __ir_barrier();
    value = shared;
    __ir_barrier();
    return value;
}

#pragma builtin T in numbers; scalar
T work_group_broadcast(T value, size_t x, size_t y) { return work_group_broadcast(value, x, y, (size_t)0); }

#pragma builtin T in numbers; scalar
T work_group_broadcast(T value, size_t x) { return work_group_broadcast(value, x, (size_t)0, (size_t)0); }
