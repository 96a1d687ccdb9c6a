//! Keys and values in 16-bit integers, with a unit for each head at each position.

use super::super::kernel::Kernel;
use super::super::lanes::{LANES, Lanes, Prefetch};
use super::super::numbers::{PAGE_POSITIONS, Page, Past};
use super::rounding::{FULL_LENGTH, GROUP_DEPTH, Rounded, Strip};
use super::tile::{self, Columns, Wide};
use super::words::{halves, pair};
use crate::engine::model::config::Heads;

const PAGE_PANELS: usize = PAGE_POSITIONS / LANES;
const PAGE_GROUPS: usize = PAGE_POSITIONS / GROUP_DEPTH;
/// One dimension of a page's values can be eight times the full length, so a line's weights get a quarter of it.
const WEIGHTS_LENGTH: f32 = FULL_LENGTH / 4.0;

#[derive(Clone)]
pub struct IntegerPage {
    /// `[kv heads, positions / 16, groups of a head]`: a panel gives the scores of sixteen positions.
    keys: Vec<Wide>,
    /// `[kv heads, head size / 16, positions / 32]`: a panel gives sixteen dimensions of the result.
    values: Vec<Wide>,
    /// For each key-value head.
    units: Vec<Units>,
}

#[derive(Clone, Default)]
struct Units {
    keys: [Lanes; PAGE_PANELS],
    values: [Lanes; PAGE_PANELS],
}

#[derive(Default)]
pub struct Scratch {
    lines: Rounded,
    sums: Vec<Lanes>,
}

fn key_groups(heads: Heads) -> usize {
    heads.size.div_ceil(GROUP_DEPTH)
}

impl Page for IntegerPage {
    type Scratch = Scratch;

    fn new(heads: Heads) -> Self {
        Self {
            keys: vec![Wide::default(); heads.key_value * PAGE_PANELS * key_groups(heads)],
            values: vec![Wide::default(); heads.key_value * heads.size / LANES * PAGE_GROUPS],
            units: vec![Units::default(); heads.key_value],
        }
    }

    fn position_bytes(heads: Heads) -> usize {
        let integers = key_groups(heads) * GROUP_DEPTH + heads.size;
        heads.key_value * (integers * size_of::<i16>() + size_of::<Units>() / PAGE_POSITIONS)
    }

    fn store(&mut self, kernel: Kernel, heads: Heads, slot: usize, keys: &[f32], values: &[f32]) {
        let groups = key_groups(heads);
        let mut strip = Strip::default();
        for (head, (key, value)) in keys.chunks(heads.size).zip(values.chunks(heads.size)).enumerate() {
            self.units[head].keys.as_flattened_mut()[slot] = round(kernel, &mut strip, key);
            let panel = &mut self.keys[(head * PAGE_PANELS + slot / LANES) * groups..][..groups];
            for (pairs, &own) in panel.as_flattened_mut().iter_mut().zip(strip.0.as_flattened()) {
                pairs.0[slot % LANES] = own;
            }

            self.units[head].values.as_flattened_mut()[slot] = round(kernel, &mut strip, value);
            for panel in 0..heads.size / LANES {
                let group = &mut self.values[(head * heads.size / LANES + panel) * PAGE_GROUPS + slot / GROUP_DEPTH];
                for (stored, own) in group[slot % LANES].0.iter_mut().zip(strip.0[panel / 2]) {
                    let own = halves(own)[panel % 2];
                    let [low, high] = halves(*stored);
                    *stored = if slot % GROUP_DEPTH < LANES { pair(own, high) } else { pair(low, own) };
                }
            }
        }
    }

    fn score(past: Past<Self>, queries: &[f32], scratch: &mut Scratch, mut take: impl FnMut(usize, &[Lanes])) {
        let Scratch { lines, sums } = scratch;
        lines.resize(past.lines);
        for (line, query) in queries.chunks(past.heads.size).take(past.lines).enumerate() {
            lines.units[line] = round(past.kernel, &mut lines.strips[line], query);
        }
        sums.resize(past.lines, [0.0; LANES]);
        let panels = past.visible.div_ceil(LANES);
        for panel in 0..panels {
            let later = panel + PAGE_PANELS;
            let next = if later < panels { past.keys(later).groups } else { past.values(0, later - panels) };
            sums.fill([0.0; LANES]);
            tile::accumulate(past.kernel, sums, lines.part(0..past.lines), past.keys(panel), Prefetch::ahead(next, 0));
            take(panel, sums);
        }
    }

    fn mix(past: Past<Self>, weights: &[f32], sums: &mut [Lanes], Scratch { lines, .. }: &mut Scratch) {
        let pages = past.visible.div_ceil(PAGE_POSITIONS);
        lines.resize(past.lines);
        for page in 0..pages {
            // A value's unit differs by position, so it goes into that position's weight.
            let units = past.pages[page].units[past.kv_head].values.as_flattened();
            past.kernel.vectorised(
                #[inline(always)]
                || {
                    for (line, weights) in weights.chunks(weights.len() / past.lines).enumerate() {
                        let mut scaled = [0.0; PAGE_POSITIONS];
                        scaled.copy_from_slice(&weights[page * PAGE_POSITIONS..][..PAGE_POSITIONS]);
                        scaled.iter_mut().zip(units).for_each(|(weight, unit)| *weight *= unit * FULL_LENGTH);
                        lines.units[line] = lines.strips[line].round(&scaled, WEIGHTS_LENGTH);
                    }
                },
            );
            for (panel, sums) in sums.chunks_mut(past.lines).enumerate() {
                let columns = Columns { groups: past.values(page, panel), units: &[1.0 / FULL_LENGTH; LANES] };
                let ahead = Prefetch::ahead(past.values((page + 1).min(pages - 1), panel), 0);
                tile::accumulate(past.kernel, sums, lines.part(0..past.lines), columns, ahead);
            }
        }
    }
}

fn round(kernel: Kernel, strip: &mut Strip, head: &[f32]) -> f32 {
    kernel.vectorised(
        #[inline(always)]
        || strip.round(head, FULL_LENGTH),
    )
}

impl Past<'_, IntegerPage> {
    /// The keys of the sequence's sixteen positions with this index.
    #[inline]
    fn keys(&self, panel: usize) -> Columns<'_> {
        let page = &self.pages[panel / PAGE_PANELS];
        let groups = key_groups(self.heads);
        Columns {
            groups: &page.keys[(self.kv_head * PAGE_PANELS + panel % PAGE_PANELS) * groups..][..groups],
            units: &page.units[self.kv_head].keys[panel % PAGE_PANELS],
        }
    }

    /// Sixteen dimensions of a page's values. A `panel` past the last stands for the last.
    #[inline]
    fn values(&self, page: usize, panel: usize) -> &[Wide] {
        let panels = self.heads.size / LANES;
        &self.pages[page].values[(self.kv_head * panels + panel.min(panels - 1)) * PAGE_GROUPS..][..PAGE_GROUPS]
    }
}
