//! Intervals by the percentile bootstrap.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SEED: u64 = 1;

/// The 95% interval of each of `N` figures, the same on every run.
///
/// `measure` gets the indices of one resample of the independent `units`, and gives `None` for a figure that is
/// undefined there. Fewer than two units give no interval, since resampling one would claim perfect certainty.
pub fn intervals<const N: usize>(
    units: usize,
    resamples: usize,
    mut measure: impl FnMut(&[usize]) -> [Option<f64>; N],
) -> [Option<[f64; 2]>; N] {
    if units < 2 {
        return [None; N];
    }
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let mut figures = [const { Vec::new() }; N];
    for _ in 0..resamples {
        let drawn: Vec<usize> = (0..units).map(|_| random.random_range(0..units)).collect();
        figures.iter_mut().zip(measure(&drawn)).for_each(|(values, value)| values.extend(value));
    }
    figures.map(|mut values| {
        values.sort_by(f64::total_cmp);
        let tail = values.len() / 40;
        (!values.is_empty()).then(|| [values[tail], values[values.len() - 1 - tail]])
    })
}

#[cfg(test)]
mod tests {
    use super::intervals;
    use crate::testing::assert_close;

    #[test]
    fn the_interval_of_a_share_is_the_normal_one() {
        let share_odd = |drawn: &[usize]| drawn.iter().filter(|&&unit| unit % 2 == 1).count() as f64 / 400.0;
        let [share, undefined] = intervals(400, 2000, |drawn| [Some(share_odd(drawn)), None]);
        // The deviation of a share of 400 fair coins is 1/40.
        assert_close(share.unwrap(), &[0.5 - 1.96 / 40.0, 0.5 + 1.96 / 40.0], 0.005, "interval");
        assert_eq!(undefined, None);
    }

    #[test]
    fn one_unit_gives_no_interval() {
        assert_eq!(intervals(1, 10, |_| [Some(0.5)]), [None]);
    }
}
