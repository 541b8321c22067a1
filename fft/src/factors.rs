//! Ways to write a length as a product.

/// No machine has a butterfly for a larger prime.
const LARGEST_TRIED: usize = 64;

/// The small prime factors of `n`, ascending, and then whatever remains.
pub fn primes(mut n: usize) -> Vec<usize> {
    let mut primes = Vec::new();
    for divisor in 2..LARGEST_TRIED {
        while n.is_multiple_of(divisor) {
            primes.push(divisor);
            n /= divisor;
        }
    }
    primes.extend((n > 1).then_some(n));
    primes
}

pub fn is_smooth(n: usize, max_prime: usize) -> bool {
    primes(n).iter().all(|&prime| prime <= max_prime)
}

/// `n` as at most `count` factors of nearly one size, descending.
pub fn balanced(n: usize, count: usize) -> Vec<usize> {
    let mut factors = vec![1; count];
    for prime in primes(n).into_iter().rev() {
        factors[count - 1] *= prime;
        factors.sort_by(|a, b| b.cmp(a));
    }
    factors.truncate(factors.iter().filter(|&&factor| factor > 1).count().max(1));
    factors
}

/// The fewest balanced factors of `n` that are each prime or at most `limit`.
pub fn fewest(n: usize, limit: usize) -> Vec<usize> {
    let fits = |factors: &Vec<usize>| factors.iter().all(|&factor| factor <= limit || primes(factor).len() == 1);
    (1..).map(|count| balanced(n, count)).find(fits).expect("the primes themselves fit")
}

/// Fast lengths from `least` up to the next power of two.
pub fn paddings(least: usize) -> Vec<usize> {
    let mut lengths = [1, 3, 5, 7, 9, 25].map(|odd: usize| odd * least.div_ceil(odd).next_power_of_two()).to_vec();
    lengths.retain(|&length| length <= least.next_power_of_two());
    lengths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factors_are_few_and_even() {
        assert_eq!(fewest(1, 16), [1]);
        assert_eq!(fewest(1000, 16), [10, 10, 10]);
        assert_eq!(fewest(1024, 16), [16, 8, 8]);
        assert_eq!(fewest(31 * 6, 16), [31, 6]);
    }

    #[test]
    fn paddings_are_long_enough() {
        assert_eq!(paddings(2017), [2048]);
        assert_eq!(paddings(1100), [2048, 1536, 1280, 1792, 1152, 1600]);
    }
}
