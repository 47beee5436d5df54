//! This machine: its devices, its power and heat, and what has been measured on it.

pub mod hardware;
pub mod power;
pub mod thermal;
pub mod tuning;
