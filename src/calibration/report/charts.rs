//! The charts of an evaluation.

use std::ops::Range;

use plotters::prelude::*;

use crate::support::html::chart::{Chart, Drawn, FAINT, INK, Point, WRONG, chart, series_colour};

/// A measured share with its interval.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub x: f64,
    pub share: f64,
    pub interval: [f64; 2],
}

pub fn cluster_colour(cluster: Option<usize>) -> RGBColor {
    cluster.map_or(FAINT, series_colour)
}

/// Points against the diagonal.
pub fn reliability(x_label: &str, estimates: &[Estimate]) -> String {
    chart(Some([x_label, "share correct"]), 0.0..1.0, 0.0..1.0, |chart| {
        chart.draw_series(LineSeries::new([(0.0, 0.0), (1.0, 1.0)], FAINT))?;
        with_intervals(chart, estimates, INK)
    })
}

/// Each label's share of its own rows in each of the equal bins of `range`: wrong ones first, then correct ones.
pub fn distribution(x_label: &str, range: Range<f64>, shares: &[[f64; 2]]) -> String {
    let top = shares.iter().flatten().fold(0.05, |top, &share| f64::max(top, share));
    let width = (range.end - range.start) / shares.len() as f64;
    chart(Some([x_label, "share of that label's rows"]), range.clone(), 0.0..1.05 * top, |chart| {
        for (side, colour) in [WRONG, INK].into_iter().enumerate() {
            let bar = |(bin, shares): (usize, &[f64; 2])| {
                let left = range.start + width * (bin as f64 + 0.08 + 0.42 * side as f64);
                Rectangle::new([(left, 0.0), (left + 0.42 * width, shares[side])], colour.filled())
            };
            chart.draw_series(shares.iter().enumerate().filter(|(_, shares)| shares[side] > 0.0).map(bar))?;
        }
        Ok(())
    })
}

pub fn precision(curve: &[Estimate], base_rate: f64, accepted: Option<Point>) -> String {
    chart(Some(["share accepted, most confident first", "precision"]), 0.0..1.0, 0.0..1.0, |chart| {
        let edge = |side: usize| curve.iter().map(move |estimate| (estimate.x, estimate.interval[side]));
        chart.draw_series([Polygon::new(edge(0).chain(edge(1).rev()).collect::<Vec<_>>(), INK.mix(0.15))])?;
        chart.draw_series(LineSeries::new([(0.0, base_rate), (1.0, base_rate)], FAINT))?;
        chart.draw_series(LineSeries::new(
            curve.iter().map(|estimate| (estimate.x, estimate.share)),
            INK.stroke_width(2),
        ))?;
        chart.draw_series(accepted.map(|point| Circle::new(point, 5, WRONG.filled())))?;
        Ok(())
    })
}

pub fn cluster_map(points: &[[f32; 2]], clusters: &[Option<usize>]) -> String {
    let range = |axis: usize| {
        let values = || points.iter().map(|point| f64::from(point[axis]));
        values().fold(f64::MAX, f64::min) - 1.0..values().fold(f64::MIN, f64::max) + 1.0
    };
    chart(None, range(0), range(1), |chart| {
        let mut dots: Vec<_> = points.iter().zip(clusters).collect();
        // Noise goes underneath.
        dots.sort_by_key(|(_, cluster)| cluster.is_some());
        let dot = |([x, y], cluster): (&[f32; 2], &Option<usize>)| {
            Circle::new(((*x).into(), (*y).into()), 2, cluster_colour(*cluster).mix(0.7).filled())
        };
        chart.draw_series(dots.into_iter().map(dot))?;
        Ok(())
    })
}

/// Confidence against the score, with what was `observed` in the colour of the last curve.
pub fn curves(x_label: &str, range: Range<f64>, curves: &[(RGBColor, Vec<Point>)], observed: &[Estimate]) -> String {
    chart(Some([x_label, "confidence"]), range, 0.0..1.0, |chart| {
        for (colour, points) in curves {
            chart.draw_series(LineSeries::new(points.iter().copied(), colour.stroke_width(2)))?;
        }
        with_intervals(chart, observed, curves.last().map_or(INK, |(colour, _)| *colour))
    })
}

fn with_intervals(chart: &mut Chart, estimates: &[Estimate], colour: RGBColor) -> Drawn {
    let bar = |estimate: &Estimate| {
        ErrorBar::new_vertical(
            estimate.x,
            estimate.interval[0],
            estimate.share,
            estimate.interval[1],
            colour.filled(),
            8,
        )
    };
    chart.draw_series(estimates.iter().map(bar))?;
    Ok(())
}
