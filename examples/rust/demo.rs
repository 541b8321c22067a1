//! Runs a batch of FFTs on the first OpenCL device, checks them, and times them. `make demo` runs this.

use std::f64::consts::TAU;
use std::process::ExitCode;
use std::time::Instant;

use brolga_fft::{Complex, Direction, Kind, Plan, Precision, Queue, Transform};

const LENGTH: usize = 1024;
const BATCH: usize = 512;

/// The relative error of a spectrum, against the definition of the transform.
fn error(signal: &[Complex<f32>], spectrum: &[Complex<f32>]) -> f64 {
    let widen = |value: &Complex<f32>| Complex::new(f64::from(value.re), f64::from(value.im));
    let roots: Vec<_> = (0..LENGTH).map(|j| Complex::cis(-TAU * j as f64 / LENGTH as f64)).collect();
    let (mut error, mut norm) = (0.0, 0.0);
    for (k, bin) in spectrum.iter().enumerate() {
        let exact: Complex<f64> = signal.iter().enumerate().map(|(j, x)| widen(x) * roots[j * k % LENGTH]).sum();
        error += (widen(bin) - exact).norm_sqr();
        norm += exact.norm_sqr();
    }
    (error / norm).sqrt()
}

fn demo() -> brolga_fft::Result<bool> {
    let signals: Vec<_> = (0..LENGTH * BATCH).map(|j| Complex::cis((j * j % 1009) as f32)).collect();
    let mut spectra = vec![Complex::ZERO; signals.len()];
    let queue = Queue::on_first_device()?;

    let start = Instant::now();
    let plan = Plan::new(&queue, &Transform::packed(Kind::Complex, Precision::Single, &[LENGTH], BATCH))?;
    plan.run(&queue, Direction::Forward, &signals, &mut spectra)?;
    let first = start.elapsed().as_secs_f64();
    let mut best = first;
    for _ in 0..20 {
        let start = Instant::now();
        plan.run(&queue, Direction::Forward, &signals, &mut spectra)?;
        best = best.min(start.elapsed().as_secs_f64());
    }

    let rows = [0, BATCH / 2, BATCH - 1].map(|row| row * LENGTH..(row + 1) * LENGTH);
    let error: f64 = rows.into_iter().map(|row| error(&signals[row.clone()], &spectra[row])).sum::<f64>() / 3.0;
    let operations = 5 * LENGTH * LENGTH.ilog2() as usize * BATCH;
    println!("device  {}", queue.device()?.info(cl_api::CL_DEVICE_NAME)?.text());
    println!("job     {BATCH} complex FFTs of {LENGTH} points, in single precision");
    println!("error   {error:.1e}");
    println!("first   {:.1} ms, with planning and compiling", first * 1e3);
    println!("speed   {:.3} ms, {:.0} GFLOPS", best * 1e3, operations as f64 / best * 1e-9);
    Ok(error < 1e-6)
}

fn main() -> ExitCode {
    match demo() {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => eprintln!("the result is wrong"),
        Err(error) => eprintln!("{error}"),
    }
    ExitCode::FAILURE
}
