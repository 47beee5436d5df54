//! Measures the product on the user's machine.

pub mod doctor;
pub mod speed;
