//! What a deletion has just done, as its reply passes it to the next page.

use serde::Deserialize;

use crate::web::serve::app::App;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Deleted {
    /// How many runs.
    pub deleted: Option<usize>,
    kept: String,
    pub sweeps: String,
}

impl Deleted {
    /// The runs that still hold their text.
    pub fn kept(&self, app: &App) -> Vec<&str> {
        self.kept.split_terminator(',').filter(|id| app.runs.holding(id).is_ok()).collect()
    }
}
