//! Damaged programs give a log or a valid module, and never a panic. `FUZZ_SEEDS` sets how many are tried.

use clc_frontend::Output;

use crate::compile_for;
use crate::programs::{SOURCES, with_harness};

/// Words, and single marks with the space before them.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut rest, mut pieces) = (text, Vec::new());
    while !rest.is_empty() {
        let word = rest.trim_start();
        let length = word.find(|c| !is_word(c)).unwrap_or(word.len()).max(1).min(word.len());
        let (piece, after) = rest.split_at(rest.len() - word.len() + length);
        pieces.push(piece);
        rest = after;
    }
    pieces
}

#[test]
fn damaged_programs() {
    let programs: Vec<_> = SOURCES.iter().map(|(source, _)| pieces(source)).collect();
    let seeds = std::env::var("FUZZ_SEEDS").map_or(600, |count| count.parse().unwrap());
    let mut accepted = 0;
    for seed in 0..seeds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut program = rng.choice(&programs).unwrap().clone();
        for _ in 0..rng.usize(1..3) {
            let donor = if rng.u8(..4) == 0 { rng.choice(&programs).unwrap().clone() } else { program.clone() };
            let (at, from) = (rng.usize(..program.len() - 8), rng.usize(..donor.len() - 8));
            // Putting a word for a word often keeps the syntax, and so reaches the later stages.
            let is_alike =
                |piece: &&&str| piece.ends_with(char::is_alphanumeric) == program[at].ends_with(char::is_alphanumeric);
            match donor[from..].iter().find(is_alike).filter(|_| rng.u8(..4) > 0) {
                Some(piece) => program[at] = piece,
                None => {
                    drop(program.splice(at..at + rng.usize(..4), donor[from..from + rng.usize(..8)].iter().copied()))
                }
            }
        }
        let options = *rng.choice(&["-w", "-w -cl-std=CL3.0"]).unwrap();
        accepted +=
            u64::from(compile_for(Output::Executable, &with_harness(&program.concat()), options).module.is_some());
    }
    assert!(accepted > seeds / 50, "only {accepted} programs reached lowering");
}
