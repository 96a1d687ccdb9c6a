//! The frame and the colours of every chart, as SVG. Charts hold numbers and our own words, never users' text.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

const SIZE: (u32, u32) = (460, 340);
pub const INK: RGBColor = RGBColor(0, 114, 178);
pub const WRONG: RGBColor = RGBColor(213, 94, 0);
pub const FAINT: RGBColor = RGBColor(170, 170, 170);

/// The Okabe-Ito colours, which most colour-blind readers can tell apart, then Paul Tol's.
const SERIES: [RGBColor; 12] = [
    INK,
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    WRONG,
    RGBColor(51, 34, 136),
    RGBColor(153, 153, 51),
    RGBColor(136, 34, 85),
    RGBColor(68, 170, 153),
    RGBColor(102, 17, 0),
    RGBColor(0, 0, 0),
];

pub type Point = (f64, f64);
pub type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
pub type Drawn = Result<(), Box<dyn std::error::Error>>;

pub fn series_colour(index: usize) -> RGBColor {
    SERIES[index % SERIES.len()]
}

pub fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

pub fn chart(
    labels: Option<[&str; 2]>,
    x: Range<f64>,
    y: Range<f64>,
    draw: impl FnOnce(&mut Chart) -> Drawn,
) -> String {
    let mut svg = String::new();
    let render = || -> Drawn {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let label_size = if labels.is_some() { 48 } else { 0 };
        let mut chart = ChartBuilder::on(&area)
            .margin(14)
            .x_label_area_size(label_size)
            .y_label_area_size(label_size)
            .build_cartesian_2d(x, y)?;
        if let Some([x_label, y_label]) = labels {
            let mut mesh = chart.configure_mesh();
            mesh.max_light_lines(0)
                .bold_line_style(FAINT.mix(0.3))
                .x_labels(6)
                .y_labels(6)
                .label_style(("sans-serif", 16));
            mesh.x_desc(x_label).y_desc(y_label).draw()?;
        }
        draw(&mut chart)?;
        Ok(area.present()?)
    };
    render().expect("drawing into a string cannot fail");
    svg
}
