//! This machine: its devices, its heat, and what has been measured on it.

pub mod hardware;
pub mod thermal;
pub mod tuning;
