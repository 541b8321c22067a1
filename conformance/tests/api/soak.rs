//! Mixed builds, launches, maps and callbacks from eight threads. `API_TEST_SOAK_ROUNDS` sets how many.

use std::sync::mpsc;
use std::{env, fs, thread};

use crate::guest::{alone, memory, threads};
use crate::support::*;

const THREADS: u64 = 8;

fn round(shared: &Gear, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let own = random.bool().then(Gear::new);
    let gear = own.as_ref().unwrap_or(shared);
    let queues = [gear.queue.clone(), gear.queue_with(random.u64(..4))];
    // Few enough that builds meet in the cache, and enough to overflow it.
    let step = random.u32(..100);
    let source = match random.bool() {
        true => "kernel void k(global uint *x) { x[get_global_id(0)] += STEP; }",
        false => {
            "kernel void k(global uint *x) { for (uint n = x[get_global_id(0)] + STEP; x[get_global_id(0)] != n;) atomic_xchg(x + get_global_id(0), n); }"
        }
    };
    let (items, mut expected) = (1 << random.u32(..13), seed as u32);
    let data = gear.buffer(&vec![expected; items]);
    let kernel = with_buffers(&gear.program(source, &format!("-DSTEP={step}")), &[&data]);
    let (mut last, (sender, heard), mut callbacks) = ([marker(&queues[0], &[])], mpsc::channel(), 0);
    for _ in 0..20 {
        let (queue, after, mut event) = (&queues[random.usize(..2)], &last[0].raw(), null_mut());
        match random.u32(..8) {
            0 => {
                expected = random.u32(..);
                ok!(clEnqueueFillBuffer(
                    queue.raw(),
                    data.raw(),
                    host(&[expected]),
                    4,
                    0,
                    4 * items,
                    1,
                    after,
                    &mut event
                ));
            }
            1 => {
                let mapped = create!(clEnqueueMapBuffer(
                    queue.raw(),
                    data.raw(),
                    CL_TRUE,
                    CL_MAP_READ,
                    0,
                    4 * items,
                    1,
                    after,
                    null_mut()
                ))
                .unwrap();
                // SAFETY: all of the buffer is mapped.
                let values = unsafe { std::slice::from_raw_parts(mapped.cast::<u32>(), items) };
                assert!(values == vec![expected; items], "seed {seed}");
                ok!(clEnqueueUnmapMemObject(queue.raw(), data.raw(), mapped, 0, null(), &mut event));
            }
            2 => {
                let (gate, sender) = (gear.gate(), sender.clone());
                event = marker(queue, std::slice::from_ref(&gate)).into_raw();
                callbacks += 1;
                on_status(*after, CL_COMPLETE, move |_, status| {
                    open(&gate);
                    sender.send(status).unwrap();
                });
            }
            _ => {
                expected = expected.wrapping_add(step);
                event = launch(queue, &kernel, &[items], &[], &last).unwrap().into_raw();
            }
        }
        // SAFETY: each arm gives a new event with its reference.
        last = [unsafe { Event::from_raw(event) }];
    }
    last[0].wait().unwrap();
    assert!(gear.read::<u32>(&data) == vec![expected; items], "seed {seed}");
    (0..callbacks).for_each(|_| assert_eq!(heard.recv_timeout(FOREVER), Ok(CL_COMPLETE)));
}

#[test]
fn nothing_goes_wrong_or_grows() {
    let output = alone("soak::nothing_goes_wrong_or_grows", &[], || {
        let rounds = env::var("API_TEST_SOAK_ROUNDS").map_or(4, |text| text.parse::<u64>().unwrap());
        let shared = &Gear::new();
        let phase = |seeds: std::ops::Range<u64>| {
            let work = |thread| {
                for seed in seeds.clone() {
                    crate::guest::restart_watchdog();
                    round(shared, seed * THREADS + thread);
                }
            };
            thread::scope(|scope| (0..THREADS).for_each(|thread| drop(scope.spawn(move || work(thread)))));
            [memory("VmRSS:") >> 20, threads().len(), fs::read_dir("/proc/self/fd").unwrap().count()]
        };
        let [before, after] = [phase(0..rounds), phase(rounds..3 * rounds)];
        println!("MiB, threads and descriptors: {before:?} after a third of the rounds, {after:?} after all");
        // Threads that have just been joined may still be listed.
        assert!(after[0] < before[0] + 16 && after[1] <= before[1] + THREADS as usize && after[2] == before[2]);
    });
    output.inspect(|[stdout, _]| println!("{stdout}"));
}
