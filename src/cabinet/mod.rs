//! `models.toml`, prompts and cases as types, and where each model's file is.

mod cases;
mod config;
mod councils;
pub mod digest;
mod home;
mod hub_cache;
mod locate;
mod model;
mod overlay;
pub mod prompts;

pub use cases::{Case, Rubric};
pub use config::{Cabinet, Config};
pub use home::Home;
pub use hub_cache::{HubCache, folder_from_env};
pub use locate::{Fetched, Located, Receipt, select_files};
pub use model::{Model, Quantization, Source, TemplateName};
