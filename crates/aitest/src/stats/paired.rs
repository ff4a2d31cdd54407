//! Paired differences: the exact sign-flip test, their interval, and what they can show.

/// Differences are rounded to this many steps in 1, which is exact for up to ten trials.
const STEPS: f64 = 2_520.0;

/// The one-sided p-value: the chance of a sum this large, if each difference were as likely to have the other sign.
pub(crate) fn sign_flip(differences: &[f64]) -> f64 {
    fn gcd(a: usize, b: usize) -> usize {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let sizes = Vec::from_iter(
        differences.iter().map(|difference| (difference.abs() * STEPS).round() as usize),
    );
    let unit = sizes.iter().copied().fold(0, gcd).max(1);
    let seen: usize = sizes
        .iter()
        .zip(differences)
        .filter(|(_, difference)| **difference > 0.0)
        .map(|(size, _)| size / unit)
        .sum();
    // The chance of each total of the positive ones.
    let mut chances = vec![1.0];
    for size in sizes.iter().map(|size| size / unit).filter(|size| *size > 0) {
        chances.resize(chances.len() + size, 0.0);
        for total in (0..chances.len()).rev() {
            chances[total] = f64::midpoint(
                chances[total],
                total.checked_sub(size).map_or(0.0, |less| chances[less]),
            );
        }
    }
    chances[seen..].iter().sum::<f64>().clamp(f64::MIN_POSITIVE, 1.0)
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// Student's 95% interval of their mean, for five or more.
pub(crate) fn interval(differences: &[f64]) -> (f64, f64) {
    let (mean, n, z) = (mean(differences), differences.len() as f64, 1.96_f64);
    let freedom = (n - 1.0).max(1.0);
    let t = z
        + (z.powi(3) + z) / (4.0 * freedom)
        + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * freedom * freedom);
    let spread = t
        * (differences.iter().map(|difference| (difference - mean).powi(2)).sum::<f64>()
            / freedom
            / n)
            .sqrt();
    ((mean - spread).max(-1.0), (mean + spread).min(1.0))
}

/// The fewest pairs that can give a p-value of at most `level`.
pub(crate) fn fewest_pairs(level: f64) -> usize {
    (-level.log2()).ceil() as usize
}

/// About the smallest gain that is found four times in five at 5%, where rates lie near a half.
pub(crate) fn detectable_gain(pairs: usize, trials: usize) -> f64 {
    ((1.645 + 0.842) * (0.5 / (pairs * trials) as f64).sqrt())
        .max(fewest_pairs(0.05) as f64 / (pairs * trials) as f64)
        .min(1.0)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use crate::support::arbitrary::for_all;

    #[test]
    fn the_p_value_is_that_of_trying_every_sign() {
        for_all(200, vec(-3_i32..=3, 0..9), |thirds| {
            let flipped = |signs: u32| {
                thirds
                    .iter()
                    .zip(0..)
                    .map(|(third, place)| if signs >> place & 1 == 1 { -third } else { *third })
                    .sum::<i32>()
            };
            let as_large =
                (0..1_u32 << thirds.len()).filter(|signs| flipped(*signs) >= flipped(0)).count();
            let p = super::sign_flip(&Vec::from_iter(
                thirds.iter().map(|third| f64::from(*third) / 3.0),
            ));
            assert!((p - as_large as f64 / f64::from(1 << thirds.len())).abs() < 1e-12);
        });
    }
}
