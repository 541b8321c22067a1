//! Times RustFFT on the one-dimensional complex shapes of `fft.c`, with the batch shared among the cores.
//!
//! `cargo bench -p brolga-fft --bench rustfft -- 1024:512 d64:4096`

use std::num::NonZeroUsize;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use rustfft::num_complex::Complex;
use rustfft::num_traits::Zero;
use rustfft::{FftNum, FftPlanner};

const RUNS: usize = 42;

fn best_milliseconds<T: FftNum>(length: usize, batch: usize) -> f64 {
    let fft = FftPlanner::<T>::new().plan_fft_forward(length);
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(batch);
    let barrier = Barrier::new(threads);
    let worker = || {
        let [mut input, mut output] = [(); 2].map(|()| vec![Complex::zero(); length * batch.div_ceil(threads)]);
        let mut scratch = vec![Complex::zero(); fft.get_outofplace_scratch_len()];
        [(); RUNS].map(|()| {
            barrier.wait();
            let start = Instant::now();
            fft.process_outofplace_with_scratch(&mut input, &mut output, &mut scratch);
            start.elapsed().as_secs_f64() * 1e3
        })
    };
    let times: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).collect()
    });
    let slowest_thread = |run: usize| times.iter().map(|times| times[run]).fold(0.0, f64::max);
    (0..RUNS).map(slowest_thread).fold(f64::INFINITY, f64::min)
}

fn main() {
    for shape in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        let sizes = shape.trim_start_matches('d').split_once(':');
        let sizes = sizes.and_then(|(length, batch)| length.parse().ok().zip(batch.parse().ok()));
        let time = if shape.starts_with('d') { best_milliseconds::<f64> } else { best_milliseconds::<f32> };
        match sizes {
            Some((length @ 1.., batch @ 1..)) => println!("{shape:14} {:8.4}", time(length, batch)),
            _ => println!("{shape:14} is not [d]LENGTH:BATCH"),
        }
    }
}
