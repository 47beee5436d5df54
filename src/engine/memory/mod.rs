//! The memory budget, and which weights are loaded within it.

pub mod budget;
pub mod footprint;
pub mod loader;
pub mod planner;
pub mod prefetch;
pub mod reservations;
pub mod residency;
