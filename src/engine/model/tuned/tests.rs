use std::sync::Mutex;

use proptest::prelude::*;

use super::{lanes, rowwise, threads};
use crate::testing::seeded;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn exp_is_accurate(x in -60.0..80.0_f32) {
        prop_assert!((f64::from(rowwise::exp(x)) / f64::from(x).exp() - 1.0).abs() < 2e-7);
    }

    #[test]
    fn tiles_cover_the_rows(rows in 1..200_usize, most in 1..=12_usize) {
        prop_assert!(lanes::tiles(rows, most).all(|size| (1..=most).contains(&size)));
        prop_assert_eq!(lanes::tiles(rows, most).sum::<usize>(), rows);
    }

    #[test]
    fn threads_take_each_piece_of_work_once(count in 0..500_usize) {
        let taken = Mutex::new(Vec::new());
        threads::each(count, || (), |(), index| taken.lock().unwrap().push(index));
        let mut taken = taken.into_inner().unwrap();
        taken.sort();
        prop_assert!(taken.into_iter().eq(0..count));
    }
}
