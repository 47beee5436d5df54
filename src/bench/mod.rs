//! Measures the product on the user's machine.

pub mod anthropic;
pub mod compare;
pub mod doctor;
pub mod saved_speed;
pub mod score;
pub mod speed;
pub mod survey;
pub mod tune;
