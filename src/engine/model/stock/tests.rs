//! The backend's parts on a device. Weights are checked against our own reading of their bytes, and sums in f64.

use candle_core::quantized::QTensor;
use candle_core::{DType, Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cache::{Cache, Page};
use super::matrix::{Matrix, Slice, ggml_type};
use super::product::Input;
use crate::engine::model::Arithmetic;
use crate::engine::model::format::Format;
use crate::testing::{assert_close, assert_refused};

const FORMATS: &[Format] = &[
    Format::Bf16,
    Format::F16,
    Format::F32,
    Format::Q3K,
    Format::Q4_0,
    Format::Q4_1,
    Format::Q4K,
    Format::Q5_0,
    Format::Q5_1,
    Format::Q5K,
    Format::Q6K,
    Format::Q8_0,
];
const COLUMNS: usize = 512;
const SLICE_ROWS: usize = 24;

/// A slice of each format, and the rows that their bytes stand for.
fn stacked(random: &mut ChaCha8Rng, device: &Device) -> (Matrix, Vec<Vec<f64>>) {
    let mut rows = Vec::new();
    let slice = |&format: &Format| {
        let values = (0..SLICE_ROWS * COLUMNS).map(|_| random.random_range(-1.0..1.0_f32));
        let stored =
            QTensor::quantize(&Tensor::from_iter(values, &Device::Cpu).unwrap(), ggml_type(format).unwrap()).unwrap();
        let bytes = stored.data().unwrap();
        rows.extend(format.widen(&bytes).chunks(COLUMNS).map(|row| row.iter().copied().map(f64::from).collect()));
        Slice::new(format, &bytes, COLUMNS, device).unwrap()
    };
    (Matrix(FORMATS.iter().map(slice).collect()), rows)
}

fn rows_are_selected_from_every_format(device: &Device) {
    let (matrix, rows) = stacked(&mut ChaCha8Rng::seed_from_u64(1), device);
    let indices: Vec<u32> = (0..2 * rows.len()).map(|index| (index * 101 % rows.len()) as u32).collect();
    for indices in [&indices[..], &indices[1..2]] {
        let selected = matrix.select(indices, device).unwrap().flatten_all().unwrap();
        let expected: Vec<f64> = indices.iter().flat_map(|&index| rows[index as usize].clone()).collect();
        assert_close(selected.to_vec1::<f32>().unwrap(), &expected, 1e-6, "selected");
    }
    assert_refused(matrix.select(&[0, rows.len() as u32], device), "beyond the model's");
    assert_refused(Slice::new(Format::Iq4Nl, &[0; 18], 32, device), "--device cpu");
}

/// The tolerances are shares of a result's typical size. Inputs of 8 bits would miss all of them but bf16's.
fn products_hold_far_beyond_the_range_of_f16(device: &Device) {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let (matrix, rows) = stacked(&mut random, device);
    let sizes = [1.0, 1e7, 1e-9, 0.0];
    let inputs: [Vec<f32>; 4] = sizes.map(|size| (0..COLUMNS).map(|_| size * random.random_range(-1.0..1.0)).collect());
    let tensor = Tensor::from_vec(inputs.concat(), (sizes.len(), COLUMNS), device).unwrap();
    for arithmetic in [Arithmetic::Exact, Arithmetic::Fast] {
        let results = Input::new(&tensor).times(&matrix, arithmetic).unwrap().to_vec2::<f32>().unwrap();
        for ((input, size), results) in inputs.iter().zip(sizes).zip(results) {
            let dot = |row: &Vec<f64>| row.iter().zip(input).map(|(weight, &value)| weight * f64::from(value)).sum();
            let typical = f64::from(size) * (COLUMNS as f64).sqrt() / 3.0;
            for ((format, rows), results) in FORMATS.iter().zip(rows.chunks(SLICE_ROWS)).zip(results.chunks(SLICE_ROWS))
            {
                let share = match (arithmetic, format) {
                    (Arithmetic::Exact, _) | (_, Format::F32) => 1e-5,
                    (_, Format::Bf16) => 2e-2,
                    _ => 3e-3,
                };
                let expected: Vec<f64> = rows.iter().map(dot).collect();
                assert_close(
                    results.to_vec(),
                    &expected,
                    share * typical,
                    &format!("{arithmetic:?} {format:?} {size}"),
                );
            }
        }
    }
}

fn a_write_is_in_place_and_a_fork_copies_one_page(device: &Device) {
    let write = |cache: &mut Cache, position, rows, value: f64| {
        let new = (Tensor::ones((2, rows, 1), DType::F32, device).unwrap() * value).unwrap();
        cache.write(position, &new, &new, 4).unwrap();
    };
    let keys = |pages: &[Page]| {
        let own = pages.iter().flat_map(|page| page.keys.get(1).unwrap().squeeze(1).unwrap().to_vec1().unwrap());
        own.collect::<Vec<f32>>()
    };
    let mut parent = Cache::default();
    write(&mut parent, 0, 7, 1.0);
    // A view shows what is later written to its memory, and nothing that goes to a copy.
    let view = parent.read(7).unwrap();
    write(&mut parent, 6, 1, 2.0);
    let mut fork = parent.clone();
    write(&mut fork, 5, 2, 3.0);
    assert_eq!(keys(&view), [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0]);
    assert_eq!(keys(&fork.read(7).unwrap()), [1.0, 1.0, 1.0, 1.0, 1.0, 3.0, 3.0]);
    drop(parent);
    write(&mut fork, 1, 1, 4.0);
    assert_eq!(keys(&view[..1]), [1.0, 4.0, 1.0, 1.0]);
}

fn device_suite(device: &Device) {
    a_write_is_in_place_and_a_fork_copies_one_page(device);
    rows_are_selected_from_every_format(device);
    products_hold_far_beyond_the_range_of_f16(device);
}

#[test]
fn device_cpu_parts() {
    device_suite(&Device::Cpu);
}

#[test]
#[cfg(feature = "cuda")]
fn device_cuda_parts() {
    device_suite(&Device::new_cuda(0).unwrap());
}
