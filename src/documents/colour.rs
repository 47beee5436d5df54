//! Which colours a reader cannot tell apart.

/// Red, green and blue.
pub type Colour = [u8; 3];

pub const PAPER: Colour = [255; 3];
/// Colours that differ by no more than this in each channel look the same.
const UNSEEN_CONTRAST: u8 = 12;

pub fn look_alike(a: Colour, b: Colour) -> bool {
    a.into_iter().zip(b).all(|(a, b)| a.abs_diff(b) <= UNSEEN_CONTRAST)
}
