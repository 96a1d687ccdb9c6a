//! Hashes that are stored, or that seed a draw.

use sha2::{Digest, Sha256};

/// Sixteen hexadecimal digits that identify `parts`, the same on every machine and release.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A seed that follows from `parts`, the same on every machine and release.
pub fn seed(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u64 {
    u64::from_str_radix(&digest(parts), 16).expect("a digest is sixteen hexadecimal digits")
}
