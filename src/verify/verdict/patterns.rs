//! A short way to write many regular expressions.

macro_rules! patterns {
    ($($(#[$comment:meta])* $name:ident = $($part:literal)+;)*) => {
        $($(#[$comment])* static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::verify::pattern(concat!($($part),+)));)*
    };
}

pub(super) use patterns;
