// A sum over the threads of a workgroup.

shared uvec3 of_subgroup[QUADS];

// Returns `total` plus every earlier thread's `own`, and adds the whole workgroup's to `total`.
uvec3 sum_before(uvec3 own, inout uvec3 total) {
    const uvec3 through = subgroupInclusiveAdd(own);
    if (gl_SubgroupInvocationID == gl_SubgroupSize - 1) of_subgroup[gl_SubgroupID] = through;
    barrier();
    uvec3 before = total;
    for (uint other = 0; other < gl_NumSubgroups; other++) {
        if (other == gl_SubgroupID) before = total;
        total += of_subgroup[other];
    }
    barrier();
    return before + through - own;
}
