//! The local back end: the only code that runs inference. `scheduler` takes a round of calls through the rest.

mod decode;
mod embedder;
mod llama;
mod memory;
mod model;
mod options;
mod prefix_cache;
mod profiler;
mod scheduler;
mod speculate;
mod system;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use self::system::hardware::Gpu;
pub use self::{
    llama::{context::ContextParams, ffi, gguf},
    memory::{
        budget::{Budget, SystemMemory, resident_bytes},
        planner::MemoryPlanner,
    },
    model::{header::Header, vocabulary::Vocabulary},
    options::{EngineOptions, Optimization, Optimizations, WorkingSet},
    profiler::Profiler,
    scheduler::Engine,
    speculate::{cost_model::Costs, replay::replay},
    system::{
        hardware::Hardware,
        power::{KeepAwake, slowdowns},
        thermal::ThermalPolicy,
    },
};
