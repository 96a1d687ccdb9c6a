use proptest::prelude::*;

use super::kernel::{self, TILE_ROWS};
use super::rowwise;
use crate::testing::seeded;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn exp_is_accurate(x in -60.0..80.0_f32) {
        prop_assert!((f64::from(rowwise::exp(x)) / f64::from(x).exp() - 1.0).abs() < 2e-7);
    }

    #[test]
    fn tiles_cover_the_rows_in_order(rows in 1..200_usize) {
        prop_assert!(kernel::tiles(rows).all(|tile| (1..=TILE_ROWS).contains(&tile.len())));
        prop_assert!(kernel::tiles(rows).flatten().eq(0..rows));
    }
}
