//! How closely the engine computes.

/// Whether activations may be rounded. Under either, a row's result on a CPU depends on nothing but its tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Arithmetic {
    /// Products of 16-bit numbers, which hardly move a confidence; a GPU rounds more than a CPU
    #[default]
    Fast,
    /// Activations stay in 32-bit floats
    Exact,
}

impl Arithmetic {
    /// As traces record it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fast => "fast",
            Self::Exact => "exact",
        }
    }
}
