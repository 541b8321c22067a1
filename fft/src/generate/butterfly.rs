//! Short forward transforms as straight-line code.

use super::code::{Code, Value};
use crate::factors;
use crate::schedule::Tangle;
use crate::tables::{Table, root};

/// Transforms `n` values. Each is asked for and handed on as late and as early as possible, to spare registers,
/// but all are asked for before any is handed on.
pub fn dft(
    code: &mut Code,
    n: usize,
    input: &mut dyn FnMut(&mut Code, usize) -> Value,
    output: &mut dyn FnMut(&mut Code, usize, Value),
) {
    let primes = factors::primes(n);
    if primes.len() <= 1 {
        let values: Vec<_> = (0..n).map(|j| input(code, j)).collect();
        return prime(code, &values, output);
    }
    let power: usize = primes.iter().filter(|&&prime| prime == primes[0]).product();
    // Coprime factors need no twiddles (Good and Thomas); the powers of one prime do (Cooley and Tukey).
    let coprime = power < n;
    let inner = if coprime { power } else { factors::balanced(n, 2)[0] };
    let outer = n / inner;
    let mut between = vec![Value::ZERO; n];
    for b in 0..outer {
        let source = |a: usize| if coprime { (a * outer + b * inner) % n } else { a * outer + b };
        dft(code, inner, &mut |code, a| input(code, source(a)), &mut |code, k, value| {
            between[k * outer + b] = if coprime { value } else { code.times_constant(value, root(k * b, n)) };
        });
    }
    for k in 0..inner {
        let mut bins = (k..n).step_by(inner).collect::<Vec<_>>();
        if coprime {
            bins.sort_by_key(|bin| bin % outer);
        }
        dft(code, outer, &mut |_, b| between[k * outer + b], &mut |code, l, value| output(code, bins[l], value));
    }
}

fn prime(code: &mut Code, values: &[Value], output: &mut dyn FnMut(&mut Code, usize, Value)) {
    let (n, first) = (values.len(), values[0]);
    let mut output_pair = |code: &mut Code, bins: [usize; 2], a: Value, b: Value| {
        let sum = code.add(a, b);
        output(code, bins[0], sum);
        if bins[0] != bins[1] {
            let difference = code.subtract(a, b);
            output(code, bins[1], difference);
        }
    };
    if n == 2 {
        return output_pair(code, [0, 1], first, values[1]);
    }
    // Elements j and n - j meet the same cosine and opposite sines.
    let pairs: Vec<_> =
        (1..=n / 2).map(|j| (j, code.add(values[j], values[n - j]), code.subtract(values[j], values[n - j]))).collect();
    let total = pairs.iter().fold(first, |total, &(_, sum, _)| code.add(total, sum));
    output_pair(code, [0, 0], total, Value::ZERO);
    // A bin's cosines add up to -1/2, so one sum can be taken from all the others. A constant signal then gives
    // exact zeros, which programs that test clFFT expect.
    let Some(&(_, last, _)) = pairs.last() else { return };
    let base = code.add(first, last.scaled(-0.5));
    let excesses: Vec<_> = pairs[..n / 2 - 1].iter().map(|&(j, sum, _)| (j, code.subtract(sum, last))).collect();
    for k in 1..=n / 2 {
        let even = excesses.iter().fold(base, |even, &(j, excess)| code.add(even, excess.scaled(root(j * k, n).re)));
        let odd = pairs.iter().fold(Value::ZERO, |odd, &(j, _, step)| code.add(odd, step.scaled(root(j * k, n).im)));
        output_pair(code, [k, n - k], even, odd.times_i());
    }
}

/// Mixes bins `k` and `half - k`, without the factor of one half that the forward step has.
///
/// `load` and `store` are told whether they are to use the second bin of the two.
pub fn tangle(
    code: &mut Code,
    Tangle { half, forward }: Tangle,
    k: &str,
    load: impl Fn(&mut Code, bool) -> Value,
    store: impl Fn(&mut Code, bool, Value),
) {
    // The middle bin is its own partner. So is bin 0 on the side that lacks bin `half`.
    let distinct = format!("2 * {k} != {half}");
    let distinct_inner = format!("{k} != 0 && {distinct}");
    let (loads_both, stores_both) = if forward { (distinct_inner, distinct) } else { (distinct, distinct_inner) };
    let mut a = load(code, false);
    let mut b = code.choose(loads_both, |code| load(code, true), a);
    if !forward {
        // A real signal's first and last bins are real, whatever the caller left there.
        for value in [&mut a, &mut b] {
            value.im = code.define(format_args!("{k} == 0 ? 0 : {}", code.text_of(value.im)));
        }
    }
    let (even, odd) = (code.add(a, b.conjugate()), code.subtract(a, b.conjugate()));
    let root = code.entry(&Table::Roots { order: 2 * half, rows: 1..2, step: 1, columns: half / 2 + 1 }, 0, k);
    let turned = code.multiply(odd, root).times_i();
    let (first, second) = (code.subtract(even, turned), code.add(even, turned).conjugate());
    store(code, false, first);
    code.guarded(Some(stores_both), |code| store(code, true, second));
}
