use std::fmt;

/// Input that the user must change: a question, config, plan or option. The binary exits 2 on it.
#[derive(Debug)]
pub struct Refusal(pub String);

impl Refusal {
    /// Marks any error as the input's fault, keeping its chain of causes.
    pub fn of(error: impl Into<anyhow::Error>) -> anyhow::Error {
        Refusal(format!("{:#}", error.into())).into()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// Returns early with a [`Refusal`].
#[macro_export]
#[doc(hidden)]
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::domain::Refusal(format!($($message)+)).into())
    };
}
