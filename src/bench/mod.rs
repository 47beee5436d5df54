//! Measures the product on the user's machine.

pub mod anthropic;
pub mod doctor;
pub mod speed;
pub mod tune;
