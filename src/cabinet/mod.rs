//! `models.toml`, prompts and cases as types, and where each model's file is.

mod address;
mod cases;
mod config;
mod councils;
pub mod digest;
mod home;
mod hub_cache;
mod installed;
mod locate;
mod model;
mod overlay;
mod prices;
pub mod prompts;
mod reasoning;

pub use address::Address;
pub use cases::{Case, Rubric};
pub use config::{Cabinet, Config};
pub use home::Home;
pub use hub_cache::{HubCache, folder_from_env};
pub use installed::{App, Installed};
pub use locate::{Fetched, Located, Receipt, select_files};
pub use model::{MIN_CONTEXT, Model, Quantization, ServerKind, Source, TemplateName};
pub use overlay::expand_home;
pub use prices::{Prices, Usd};
pub use reasoning::ReasoningMarkers;
