//! Shared virtual memory.

use crate::support::*;

#[test]
fn a_kernel_follows_pointers_in_any_of_the_hosts_memory() {
    let gear = Gear::new();
    let source = "typedef struct node { global struct node *next; long value; } node;
        kernel void k(global node *list, global long *sum) { for (; list; list = list->next) *sum += list->value; }";
    let shared = call!(clSVMAlloc(gear.context.raw(), CL_MEM_SVM_FINE_GRAIN_BUFFER, 64, 0));
    let tail = [0, 30usize];
    let (head, sum) = ([tail.as_ptr().expose_provenance(), 12], shared.wrapping_byte_add(16));
    let (kernel, queue, mut result) = (gear.kernel(source, &[]), gear.queue.raw(), [0u64]);
    ok!(clSetKernelArgSVMPointer(kernel.raw(), 0, shared));
    ok!(clSetKernelArgSVMPointer(kernel.raw(), 1, sum));
    ok!(clSetKernelExecInfo(kernel.raw(), CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, 4, host(&[CL_TRUE])));
    assert_eq!(enqueue!(clEnqueueSVMMemFill(queue, shared, host(&[100u64]), 8, 64)), CL_SUCCESS);
    assert_eq!(enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, shared, host(&head), 16)), CL_SUCCESS);
    gear.run(&kernel, &[1], &[]);
    assert_eq!(enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, host_mut(&mut result), sum, 8)), CL_SUCCESS);
    assert_eq!(result, [142]);

    let buffer = create!(Buffer: clCreateBuffer(gear.context.raw(), CL_MEM_USE_HOST_PTR, 64, shared)).unwrap();
    let is_shared = || buffer.info(CL_MEM_USES_SVM_POINTER).unwrap().value::<u32>().unwrap();
    assert_eq!(is_shared(), CL_TRUE);
    assert_eq!(enqueue!(clEnqueueSVMFree(queue, 1, [shared].as_mut_ptr(), None, null_mut())), CL_SUCCESS);
    gear.queue.finish().unwrap();
    assert_eq!(is_shared(), CL_FALSE);
}

#[test]
fn bad_requests_are_refused() {
    let gear = Gear::new();
    let (context, queue) = (gear.context.raw(), gear.queue.raw());
    for (flags, size, alignment) in
        [(0, 0, 0), (0, usize::MAX, 0), (0, 8, 3), (CL_MEM_SVM_ATOMICS, 8, 0), (CL_MEM_USE_HOST_PTR, 8, 0)]
    {
        assert!(call!(clSVMAlloc(context, flags, size, alignment)).is_null());
    }
    let (shared, mut room) = (call!(clSVMAlloc(context, 0, 64, 128)), [0u8; 128]);
    assert_eq!(shared.addr() % 128, 0);
    let invalid = [
        enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, host_mut(&mut room), shared, 65)),
        enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, null_mut(), shared, 8)),
        enqueue!(clEnqueueSVMMemFill(queue, shared.wrapping_byte_add(2), host(&room), 4, 8)),
        enqueue!(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, 0)),
        enqueue!(clEnqueueSVMUnmap(queue, null_mut())),
        enqueue!(clEnqueueSVMMigrateMem(queue, 1, &mut shared.cast_const(), &65, 0)),
        enqueue!(clEnqueueSVMFree(queue, 1, null_mut(), None, null_mut())),
    ];
    assert_eq!(invalid, invalid.map(|_| CL_INVALID_VALUE));
    assert_eq!(
        enqueue!(clEnqueueSVMMemcpy(queue, CL_TRUE, shared.wrapping_byte_add(4), shared, 8)),
        CL_MEM_COPY_OVERLAP
    );
    assert_eq!(create!(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 65, shared)), Err(CL_INVALID_BUFFER_SIZE));
    call!(clSVMFree(context, shared));
}
