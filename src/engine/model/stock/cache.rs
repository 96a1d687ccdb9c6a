//! One layer's keys and values, in pages that are written in place.

use std::sync::Arc;

use candle_core::{DType, Result, Tensor};

/// Clones share their pages, until one of them writes: it then copies the one page in which they part.
#[derive(Default, Clone)]
pub struct Cache {
    /// A tensor's own clones share memory without counting, so only a page that no other cache holds may be written.
    pages: Vec<Arc<Page>>,
}

/// Each is `[kv heads, positions, head size]`.
pub struct Page {
    pub keys: Tensor,
    pub values: Tensor,
}

impl Cache {
    pub fn roll_back(&mut self, length: usize, page_positions: usize) {
        self.pages.truncate(length.div_ceil(page_positions));
    }

    /// Replaces all that it holds from `position` on. `keys` and `values` are `[kv heads, rows, head size]`.
    pub fn write(&mut self, position: usize, keys: &Tensor, values: &Tensor, page_positions: usize) -> Result<()> {
        self.roll_back(position, page_positions);
        let (heads, rows, size) = keys.dims3()?;
        let mut written = 0;
        while written < rows {
            let slot = (position + written) % page_positions;
            if slot == 0 {
                let zeros = || Tensor::zeros((heads, page_positions, size), DType::F32, keys.device());
                self.pages.push(Arc::new(Page { keys: zeros()?, values: zeros()? }));
            }
            let page = self.pages.last_mut().expect("a pass continues its cache");
            if Arc::get_mut(page).is_none() {
                *page = Arc::new(Page { keys: page.keys.copy()?, values: page.values.copy()? });
            }
            let count = (rows - written).min(page_positions - slot);
            for (held, new) in [(&page.keys, keys), (&page.values, values)] {
                held.slice_set(&new.narrow(1, written, count)?.contiguous()?, 1, slot)?;
            }
            written += count;
        }
        Ok(())
    }

    /// Views of the first `length` positions, which end in the last page. They hold until the next write.
    pub fn read(&self, length: usize) -> Result<Vec<Page>> {
        let mut left = length;
        let view = |page: &Arc<Page>| {
            let count = left.min(page.keys.dim(1)?);
            left -= count;
            Ok(Page { keys: page.keys.narrow(1, 0, count)?, values: page.values.narrow(1, 0, count)? })
        };
        self.pages.iter().map(view).collect()
    }
}
