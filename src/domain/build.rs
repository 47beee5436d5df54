use serde::{Deserialize, Serialize};

/// What a binary was built from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub version: String,
    pub commit: String,
    pub llama_cpp: String,
    pub target: String,
    pub cpu_features: String,
}

impl Build {
    pub fn current() -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            commit: env!("COUNCIL_BUILD_COMMIT").into(),
            llama_cpp: env!("COUNCIL_BUILD_LLAMA_CPP").into(),
            target: env!("COUNCIL_BUILD_TARGET").into(),
            cpu_features: env!("COUNCIL_BUILD_CPU_FEATURES").into(),
        }
    }
}

impl std::fmt::Display for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "council {} ({}), llama.cpp {}, {}", self.version, self.commit, self.llama_cpp, self.target)
    }
}
