//! Whether pass rates differ by more than chance explains.

use super::tally::Tally;

/// Smaller probabilities are dropped, which keeps the work roughly linear in the number of tests.
const NEGLIGIBLE: f64 = 1e-100;

/// The p-value that the second tallies have this few passes in total, if the two of each pair share one
/// pass rate. For one pair this is Fisher's one-sided exact test; for several, its stratified form.
pub(crate) fn chance_of_drop(pairs: impl IntoIterator<Item = (Tally, Tally)>) -> f64 {
    let pairs: Vec<(Tally, Tally)> = pairs.into_iter().collect();
    let seen: usize = pairs.iter().map(|(_, second)| second.passed).sum();
    let Passes { fewest, chances } = Passes::of_all(&pairs);
    chances.iter().take((seen + 1).saturating_sub(fewest)).sum::<f64>().clamp(NEGLIGIBLE, 1.0)
}

/// Holm's correction, which keeps the chance of any false alarm among all of them at the level of one.
pub(crate) fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|a, b| p_values[*a].total_cmp(&p_values[*b]));
    let (mut adjusted, mut floor) = (vec![1.0; p_values.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        floor = floor.max(p_values[index] * (p_values.len() - rank) as f64).min(1.0);
        adjusted[index] = floor;
    }
    adjusted
}

/// The distribution of the second groups' total passes, if outcomes are shuffled within each pair.
struct Passes {
    fewest: usize,
    /// The chance of each number from `fewest` on. Never empty.
    chances: Vec<f64>,
}

impl Passes {
    /// Divide and conquer: adding one pair at a time would traverse the widest distribution for each pair.
    fn of_all(pairs: &[(Tally, Tally)]) -> Self {
        match pairs {
            [] => Self { fewest: 0, chances: vec![1.0] },
            [(first, second)] => Self::of_pair(*first, *second),
            _ => {
                let (left, right) = pairs.split_at(pairs.len() / 2);
                Self::of_all(left).plus(&Self::of_all(right))
            }
        }
    }

    /// The hypergeometric distribution, worked out in logarithms so that nothing overflows.
    fn of_pair(first: Tally, second: Tally) -> Self {
        let (passes, failures, drawn) =
            (first.passed + second.passed, first.failed + second.failed, second.decided());
        let (fewest, most) = (drawn.saturating_sub(failures), drawn.min(passes));
        let mut logs = vec![0.0_f64];
        for k in fewest..most {
            let ratio = ((passes - k) as f64 * (drawn - k) as f64)
                / ((k + 1) as f64 * (failures + k + 1 - drawn) as f64);
            logs.push(logs[k - fewest] + ratio.ln());
        }
        let peak = logs.iter().copied().fold(f64::MIN, f64::max);
        let weights: Vec<f64> = logs.iter().map(|log| (log - peak).exp()).collect();
        let total: f64 = weights.iter().sum();
        Self::without_tails(fewest, weights.iter().map(|weight| weight / total).collect())
    }

    fn plus(&self, other: &Self) -> Self {
        let mut joint = vec![0.0_f64; self.chances.len() + other.chances.len() - 1];
        for (offset, own) in self.chances.iter().enumerate() {
            for (sum, theirs) in joint[offset..].iter_mut().zip(&other.chances) {
                *sum += own * theirs;
            }
        }
        Self::without_tails(self.fewest + other.fewest, joint)
    }

    /// These distributions have one peak, so all that is negligible lies at their ends.
    fn without_tails(fewest: usize, mut chances: Vec<f64>) -> Self {
        let skipped = chances.iter().take_while(|chance| **chance < NEGLIGIBLE).count();
        chances.retain(|chance| *chance >= NEGLIGIBLE);
        Self { fewest: fewest + skipped, chances }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::arbitrary::for_all;

    fn tally(passed: usize, failed: usize) -> Tally {
        Tally { passed, failed, errors: 0 }
    }

    fn choose(n: usize, k: usize) -> f64 {
        (0..k).map(|i| n.saturating_sub(i) as f64 / (i + 1) as f64).product()
    }

    /// The chance of at most `most` passes in the second groups, over every way of dealing them.
    fn by_counting(pairs: &[(Tally, Tally)], most: usize) -> f64 {
        let Some(((first, second), rest)) = pairs.split_first() else { return 1.0 };
        let (passes, failures) = (first.passed + second.passed, first.failed + second.failed);
        let drawn = second.decided();
        let ways = (0..=drawn.min(most))
            .map(|k| choose(passes, k) * choose(failures, drawn - k) * by_counting(rest, most - k));
        ways.sum::<f64>() / choose(passes + failures, drawn)
    }

    #[test]
    fn the_chance_of_a_drop_is_that_of_counting_every_deal() {
        let counts = (0..4_usize, 0..4_usize, 0..4_usize, 0..4_usize);
        for_all(256, proptest::collection::vec(counts, 0..5), |counts| {
            let pairs: Vec<(Tally, Tally)> =
                counts.into_iter().map(|(a, b, c, d)| (tally(a, b), tally(c, d))).collect();
            let expected = by_counting(&pairs, pairs.iter().map(|pair| pair.1.passed).sum());
            assert!((chance_of_drop(pairs) / expected - 1.0).abs() < 1e-9);
        });
    }

    #[test]
    fn one_more_fall_than_rises_is_an_even_chance_in_a_large_suite() {
        let (passed, failed) = (tally(1, 0), tally(0, 1));
        let pairs = [(passed, failed), (failed, passed)].into_iter().cycle().take(10_001);
        assert!((chance_of_drop(pairs) - 0.5).abs() < 1e-9);
    }
}
