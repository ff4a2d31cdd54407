//! Pairs expected calls with real ones. `fits[e][c]` says whether call `c` satisfies expectation `e`.

/// For each expectation its call, such that as many as possible have one (Kuhn's algorithm).
pub(super) fn in_any_order(fits: &[Vec<bool>]) -> Vec<Option<usize>> {
    let calls = fits.first().map_or(0, Vec::len);
    let mut owner = vec![None; calls];
    for expectation in 0..fits.len() {
        augment(expectation, fits, &mut owner, &mut vec![false; calls]);
    }
    (0..fits.len())
        .map(|expectation| owner.iter().position(|owner| *owner == Some(expectation)))
        .collect()
}

/// Finds `expectation` a call by an augmenting path, moving other expectations to other calls if needed.
fn augment(
    expectation: usize,
    fits: &[Vec<bool>],
    owner: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let free = (0..owner.len()).find(|call| fits[expectation][*call] && owner[*call].is_none());
    let found = free.or_else(|| {
        (0..owner.len()).find(|call| {
            fits[expectation][*call]
                && !std::mem::replace(&mut tried[*call], true)
                && owner[*call].is_some_and(|other| augment(other, fits, owner, tried))
        })
    });
    found.inspect(|call| owner[*call] = Some(expectation)).is_some()
}

/// The calls for the longest prefix of the expectations that is met in order. The earliest call that fits
/// leaves the most for the rest, so here the greedy choice is the best one.
pub(super) fn in_order(
    expectations: usize,
    calls: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> Vec<usize> {
    let mut rest = 0..calls;
    (0..expectations).map_while(|expectation| rest.find(|call| fits(expectation, *call))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn tables() -> impl Strategy<Value = Vec<Vec<bool>>> {
        (0..7usize).prop_flat_map(|calls| {
            prop::collection::vec(prop::collection::vec(prop::bool::weighted(0.35), calls), 0..6)
        })
    }

    fn most_pairs(fits: &[Vec<bool>], taken: u32) -> usize {
        let Some((row, rest)) = fits.split_first() else { return 0 };
        let open = (0..row.len()).filter(|call| row[*call] && taken & 1 << call == 0);
        open.map(|call| 1 + most_pairs(rest, taken | 1 << call))
            .fold(most_pairs(rest, taken), usize::max)
    }

    fn longest_start(fits: &[Vec<bool>], from: usize) -> usize {
        let Some((row, rest)) = fits.split_first() else { return 0 };
        (from..row.len())
            .filter(|call| row[*call])
            .map(|call| 1 + longest_start(rest, call + 1))
            .max()
            .unwrap_or(0)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_order_pairs_as_many_as_brute_force(fits in tables()) {
            let pairs: Vec<_> = in_any_order(&fits).into_iter().enumerate().filter_map(|(e, call)| Some((e, call?))).collect();
            prop_assert_eq!(pairs.len(), most_pairs(&fits, 0));
            prop_assert!(pairs.iter().all(|(e, call)| fits[*e][*call]));
            prop_assert_eq!(pairs.iter().map(|(_, call)| call).collect::<std::collections::HashSet<_>>().len(), pairs.len());
        }

        #[test]
        fn in_order_goes_as_far_as_brute_force(fits in tables()) {
            let paired = in_order(fits.len(), fits.first().map_or(0, Vec::len), |e, call| fits[e][call]);
            prop_assert_eq!(paired.len(), longest_start(&fits, 0));
            prop_assert!(paired.is_sorted_by(|a, b| a < b) && paired.iter().enumerate().all(|(e, call)| fits[e][*call]));
        }
    }
}
