use proptest::prelude::*;

use super::kernel::{self, Bf16Lanes, LANES, Lanes, Prefetch, Rows, TILE_ROWS, Weights};
use super::{Kernel, rowwise};
use crate::testing::seeded;

fn product<W: Weights>(kernel: Kernel, rows: &[f32], panel: &[W]) -> Vec<Lanes> {
    let mut sums = vec![[0.0; LANES]; rows.len() / panel.len()];
    kernel.accumulate(&mut sums, Rows { values: rows, stride: panel.len() }, panel, Prefetch { offset: 0, length: 0 });
    sums
}

fn operands() -> impl Strategy<Value = (Vec<f32>, Vec<Lanes>)> {
    // Multiples of 1/64 are exact in bf16.
    let lanes = prop::array::uniform16((-128..128).prop_map(|value| value as f32 / 64.0));
    (1..=TILE_ROWS, 1..70_usize).prop_flat_map(move |(rows, depth)| {
        (prop::collection::vec(-2.0..2.0_f32, rows * depth), prop::collection::vec(lanes.clone(), depth))
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_kernel_matches_a_naive_product_and_keeps_rows_apart((rows, panel) in operands()) {
        let pack = |lanes: &Lanes| std::array::from_fn(|lane| lanes[lane].to_bits() >> 16 | lanes[lane + 8].to_bits());
        let packed: Vec<Bf16Lanes> = panel.iter().map(pack).collect();
        for kernel in Kernel::available() {
            let together = product(kernel, &rows, &packed);
            prop_assert_eq!(&together, &product(kernel, &rows, &panel));
            for (row, sums) in rows.chunks(panel.len()).zip(together) {
                prop_assert_eq!(product(kernel, row, &packed), [sums]);
                for (lane, sum) in sums.into_iter().enumerate() {
                    let naive: f64 = row.iter().zip(&panel).map(|(&x, weights)| f64::from(x) * f64::from(weights[lane])).sum();
                    prop_assert!((f64::from(sum) - naive).abs() < 1e-4);
                }
            }
        }
    }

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
