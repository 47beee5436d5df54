use serde::{Deserialize, Serialize};

/// A user's file as text, in passages short enough to quote whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// The file's name, with as much of its folder as tells it from the others.
    pub name: String,
    /// In reading order. Together they are all of its text.
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
}
