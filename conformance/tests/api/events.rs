//! Events, their order and their callbacks.

use std::slice::from_ref;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};

use crate::support::*;

const BUMP: &str = "kernel void k(global int *n) { *n += 1; }";

#[test]
fn bad_events_and_lists_are_refused() {
    let (gear, other) = (Gear::new(), Gear::new());
    let (gate, foreign, queue) = (gear.gate(), other.gate(), gear.queue.raw());
    gives!(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 1, null(), null_mut()));
    gives!(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 0, &gate.raw(), null_mut()));
    gives!(CL_INVALID_EVENT_WAIT_LIST, clEnqueueBarrierWithWaitList(queue, 1, &queue, null_mut()));
    gives!(CL_INVALID_CONTEXT, clEnqueueBarrierWithWaitList(queue, 1, &foreign.raw(), null_mut()));
    gives!(CL_INVALID_CONTEXT, clWaitForEvents(2, [gate.raw(), foreign.raw()].as_ptr()));
    gives!(CL_INVALID_EVENT, clWaitForEvents(1, &queue));
    gives!(CL_INVALID_VALUE, clEnqueueWaitForEvents(queue, 0, null()));
    gives!(CL_INVALID_VALUE, clEnqueueMarker(queue, null_mut()));
    gives!(CL_INVALID_VALUE, clSetEventCallback(gate.raw(), CL_COMPLETE, None, null_mut()));
    gives!(CL_INVALID_VALUE, clSetUserEventStatus(gate.raw(), CL_RUNNING));
    gives!(CL_INVALID_EVENT, clSetUserEventStatus(marker(&gear.queue, &[]).raw(), CL_COMPLETE));
    open(&gate);
    gives!(CL_INVALID_OPERATION, clSetUserEventStatus(gate.raw(), CL_COMPLETE));
}

#[test]
fn an_out_of_order_queue_passes_a_blocked_command_but_not_a_barrier() {
    let gear = Gear::new();
    let (queue, gate, count) =
        (gear.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), gear.gate(), gear.buffer(&[0]));
    let kernel = gear.kernel(BUMP, &[&count]);
    let blocked = launch(&queue, &kernel, &[1], &[], from_ref(&gate)).unwrap();
    let all_so_far = marker(&queue, &[]);
    launch(&queue, &kernel, &[1], &[], &[]).unwrap().wait().unwrap();
    let barrier = mark(raw::clEnqueueBarrierWithWaitList, &queue, &[]);
    let behind = launch(&queue, &kernel, &[1], &[], &[]).unwrap();
    assert_eq!([&blocked, &all_so_far, &barrier, &behind].map(|event| event.status().unwrap()), [CL_QUEUED; 4]);
    assert_eq!(gear.read::<i32>(&count), [1]);
    open(&gate);
    queue.finish().unwrap();
    assert_eq!((gear.read::<i32>(&count), all_so_far.status().unwrap()), (vec![3], CL_COMPLETE));
}

#[test]
fn a_failed_user_event_cancels_what_waits_for_it_and_says_so() {
    let gear = Gear::new();
    let (gate, count, (sender, statuses)) = (gear.gate(), gear.buffer(&[0]), mpsc::channel());
    let kernel = gear.kernel(BUMP, &[&count]);
    let cancelled = launch(&gear.queue, &kernel, &[1], &[], from_ref(&gate)).unwrap();
    let listen = |event: &Event| {
        let sender = sender.clone();
        on_status(event.raw(), CL_COMPLETE, move |_, status| sender.send(status).unwrap());
    };
    listen(&gate);
    listen(&cancelled);
    ok!(clSetUserEventStatus(gate.raw(), -99));
    listen(&gate);
    let failed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    assert_eq!([(); 3].map(|()| statuses.recv_timeout(FOREVER).unwrap()), [-99, failed, -99]);
    assert_eq!(cancelled.wait().unwrap_err().code, failed);
    gives!(
        failed,
        clEnqueueWriteBuffer(gear.queue.raw(), count.raw(), CL_TRUE, 0, 4, host(&[5]), 1, &gate.raw(), null_mut())
    );
    gear.run(&kernel, &[1], &[]);
    assert_eq!(gear.read::<i32>(&count), [1]);
}

#[test]
fn a_long_chain_behind_an_abandoned_user_event_fails_without_recursion() {
    let gear = Gear::new();
    let gate = gear.gate();
    marker(&gear.queue, from_ref(&gate));
    (0..100_000).for_each(|_| ok!(clEnqueueBarrier(gear.queue.raw())));
    let last = marker(&gear.queue, &[]);
    drop(gate);
    assert!(last.status().unwrap() < 0);
}

#[test]
fn callbacks_hear_each_status_in_turn() {
    let gear = Gear::new();
    let (gate, count, (sender, heard)) = (gear.gate(), gear.buffer(&[0]), mpsc::channel());
    let event = launch(&gear.queue, &gear.kernel(BUMP, &[&count]), &[1], &[], from_ref(&gate)).unwrap();
    for status in [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED] {
        let sender = sender.clone();
        on_status(event.raw(), status, move |event, given| {
            let now: cl_int =
                query!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS)).unwrap().value().unwrap();
            sender.send((given, now <= given)).unwrap();
        });
    }
    drop((event, count));
    assert!(heard.try_recv().is_err());
    open(&gate);
    assert_eq!(
        [(); 3].map(|()| heard.recv_timeout(FOREVER).unwrap()),
        [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE].map(|status| (status, true))
    );
}

#[test]
fn callbacks_may_release_their_event_and_enqueue_the_next_command() {
    fn link(queue: Queue, kernel: Kernel, left: u32, done: Sender<()>) {
        let event = launch(&queue, &kernel, &[1], &[], &[]).unwrap().into_raw();
        on_status(event, CL_COMPLETE, move |event, _| {
            ok!(clReleaseEvent(event));
            if left > 1 { link(queue, kernel, left - 1, done) } else { done.send(()).unwrap() }
        });
    }
    let gear = Gear::new();
    let (count, (sender, done)) = (gear.buffer(&[0]), mpsc::channel());
    link(gear.queue.clone(), gear.kernel(BUMP, &[&count]), 20_000, sender);
    done.recv_timeout(FOREVER).unwrap();
    assert_eq!(gear.read::<i32>(&count), [20_000]);
}

#[test]
fn a_callback_that_waits_for_the_callers_lock_stops_nothing() {
    let gear = Gear::new();
    let (lock, (sender, done), data) = (Arc::new(Mutex::new(())), mpsc::channel(), gear.buffer(&[0u8; 4 << 20]));
    let (guard, wanted) = (lock.lock().unwrap(), lock.clone());
    on_status(marker(&gear.queue, &[]).raw(), CL_COMPLETE, move |_, _| sender.send(wanted.lock().is_ok()).unwrap());
    assert_eq!(enqueue!(clEnqueueFillBuffer(gear.queue.raw(), data.raw(), host(&[3u8]), 1, 0, 4 << 20)), CL_SUCCESS);
    gear.queue.finish().unwrap();
    assert_eq!(gear.read::<u8>(&data).last(), Some(&3));
    drop(guard);
    assert!(done.recv_timeout(FOREVER).unwrap());
}

#[test]
fn a_buffer_lives_until_its_commands_finish_and_no_longer() {
    let (gear, listener) = (Gear::new(), Listener::new());
    let (gate, count) = (gear.gate(), gear.buffer(&[0]));
    let kernel = gear.kernel(BUMP, &[&count]);
    ok!(clSetMemObjectDestructorCallback(count.raw(), Listener::CALLBACK, listener.saying("gone")));
    launch(&gear.queue, &kernel, &[1], &[], from_ref(&gate)).unwrap();
    drop(count);
    assert!(listener.heard.try_recv().is_err());
    open(&gate);
    assert_eq!(listener.next(), ["gone"]);
    assert_eq!(launch(&gear.queue, &kernel, &[1], &[], &[]).err(), Some(CL_INVALID_KERNEL_ARGS));
}
