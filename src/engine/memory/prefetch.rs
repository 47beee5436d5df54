//! Has the system read the next model's file into the page cache while this model decodes.

use std::{fs::File, path::Path};

use crate::domain::Cancel;

/// Linux reads ahead no more than about this for one piece of advice.
const PIECE: u64 = 1 << 20;

/// Advises the first `bytes` of a file, until `done`. Advice that is refused only makes the load slower.
pub fn read_ahead(path: &Path, bytes: u64, done: &Cancel) {
    let Ok(file) = File::open(path) else { return };
    for offset in (0..bytes).step_by(PIECE as usize).take_while(|_| !done.is_set()) {
        #[cfg(target_vendor = "apple")]
        let _ = rustix::fs::fcntl_rdadvise(&file, offset, PIECE);
        #[cfg(not(target_vendor = "apple"))]
        let _ = rustix::fs::fadvise(&file, offset, std::num::NonZeroU64::new(PIECE), rustix::fs::Advice::WillNeed);
    }
}
